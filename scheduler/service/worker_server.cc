#include "scheduler/service/worker_server.h"

#include <fmt/format.h>

#include "base/text.h"

namespace rung {

WorkerServer::WorkerServer(const SweepFolder& folder, const std::optional<Endpoint>& listen,
                           Server::Receiver receiver)
    : folder_(folder),
      inner_(listen ? Endpoint{resolve_host(listen->host), listen->port} : Endpoint{"127.0.0.1"}),
      outer_(listen.value_or(inner_)),
      loopback_only_(is_loopback(inner_.host)) {
  const auto reach = loopback_only_ ? Credentials::Reach::kLoopback : Credentials::Reach::kNetwork;
  server_.emplace(inner_.text(), Credentials::create(folder.runtime(), reach), std::move(receiver));
  inner_.port = outer_.port = server_->port();
  if (is_wildcard(inner_.host)) {
    inner_.host = "127.0.0.1";
    outer_.host = outward_name();
  }
  if (listen) published_.emplace(folder, outer_);
}

WorkerServer::~WorkerServer() { Credentials::remove(folder_.runtime()); }

std::string WorkerServer::invitation() const {
  return fmt::format("To add a worker, run this on {}:\n  rung worker --connect {} --dir {}",
                     loopback_only_ ? "this host" : "any host that sees the sweep folder",
                     shell_quoted(outer_.text()), shell_quoted(folder_.root().string()));
}

}  // namespace rung
