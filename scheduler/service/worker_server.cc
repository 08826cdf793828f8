#include "scheduler/service/worker_server.h"

#include <fmt/format.h>

#include "base/secrets.h"
#include "base/text.h"
#include "scheduler/launch/invitation_request.h"

namespace rung {
namespace {

StoredInvitation invitation_to_honour(const SweepFolder& folder, const WorkerSupply& supply) {
  StoredInvitation standing = StoredInvitation::load(folder).value_or(StoredInvitation());
  if (!standing.has_key()) {
    standing.credentials = Credentials::generate(Credentials::Reach::kNetwork);
  } else if (standing.is_revoked() && supply.invitation_file) {
    standing.credentials.token = random_token();
  }
  return standing;
}

}  // namespace

WorkerServer::WorkerServer(const SweepFolder& folder, const std::optional<Endpoint>& listen,
                           const WorkerSupply& supply, Server::Receiver receiver,
                           FileServer* file_server)
    : folder_(folder),
      inner_(listen ? Endpoint{resolve_host(listen->host), listen->port} : Endpoint{"127.0.0.1"}),
      outer_(listen.value_or(inner_)),
      loopback_only_(is_loopback(inner_.host)),
      invitation_file_(supply.invitation_file) {
  if (supply.invites) standing_ = invitation_to_honour(folder, supply);
  const bool is_plain = loopback_only_ && file_server == nullptr;
  Credentials credentials = standing_
                                ? standing_->credentials
                                : Credentials::generate(is_plain ? Credentials::Reach::kLoopback
                                                                 : Credentials::Reach::kNetwork);
  credentials.token = random_token();  // So that workers of an earlier run are turned away.
  credentials.store(folder.runtime());

  Server::Tokens invitations;
  Server::ParcelHandler serve_parcels;
  if (standing_) invitations[v1::Hello::INVITATION] = standing_->credentials.token;
  if (file_server != nullptr) {
    invitations[v1::Hello::LAUNCHER] = random_token();
    serve_parcels = std::bind_front(&FileServer::serve, file_server);
  }
  server_.emplace(inner_.text(), credentials, std::move(receiver), serve_parcels, invitations);
  inner_.port = outer_.port = server_->port();
  const Endpoint bound = outer_;
  if (is_wildcard(inner_.host)) {
    inner_.host = "127.0.0.1";
    outer_.host = outward_name();
  }
  if (listen) published_.emplace(folder, outer_);
  if (file_server == nullptr) return;

  // Hosts that share no disk seldom share names, and a pod's own name means nothing to another.
  Endpoint address = {
      is_wildcard(resolve_host(bound.host)) ? resolve_host(outer_.host) : bound.host, bound.port};
  if (standing_ && standing_->listen == bound && !invitation_file_) address = standing_->address;
  if (const auto& given = supply.advertise) {
    address = {given->host, given->port == 0 ? bound.port : given->port};
  }
  launchers_invitation_ =
      Invitation{address, invitations[v1::Hello::LAUNCHER], credentials.certificate}.text();
  if (!standing_) return;
  standing_->listen = bound;
  standing_->address = address;
  standing_->store(folder);
  if (invitation_file_) standing_->for_workers().save(*invitation_file_);
  InvitationRequest::remove(folder);
}

WorkerServer::~WorkerServer() { Credentials::remove(folder_.runtime()); }

std::string WorkerServer::instructions() const {
  std::string for_sharers =
      fmt::format("To add a worker, run this on {}:\n  rung worker --connect {} --dir {}",
                  loopback_only_ ? "this host" : "any host that sees the sweep folder",
                  shell_quoted(outer_.text()), shell_quoted(folder_.root().string()));
  if (!standing_) return for_sharers;
  if (!invitation_file_) {
    return fmt::format("{}\nInvited workers may join again at {}; `rung revoke` ends that.",
                       for_sharers, standing_->address.text());
  }
  return fmt::format(
      "{}\nOn any other host that reaches {}, with a private copy of the file:\n  rung worker "
      "--invite {}",
      for_sharers, standing_->address.text(), shell_quoted(invitation_file_->string()));
}

bool WorkerServer::heed_revocation() {
  if (!standing_) return false;
  std::string token;
  try {
    if (const auto present = StoredInvitation::load(folder_)) token = present->credentials.token;
  } catch (const std::exception&) {
    return false;  // A disk's passing fault must not send the workers away.
  }
  if (token == standing_->credentials.token) return false;
  server_->set_token(v1::Hello::INVITATION, standing_->credentials.token = token);
  return true;
}

}  // namespace rung
