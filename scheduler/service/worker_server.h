#pragma once

#include "proto/transport.h"
#include "scheduler/launch/launcher.h"
#include "scheduler/service/published_address.h"
#include "scheduler/service/stored_invitation.h"
#include "transfer/file_server.h"

namespace rung {

// Where workers come in: the server, with the files that let them find and trust it. The files go
// when it does, except for an invitation.
class WorkerServer {
 public:
  // `listen` names this host or one of its IPs; without it, only this host's launcher knows the
  // way in. Anything beyond loopback uses TLS, and so does a server with a `file_server`, which
  // must outlive it. Throws InputError if the address cannot be had.
  WorkerServer(const SweepFolder& folder, const std::optional<Endpoint>& listen,
               const WorkerSupply& supply, Server::Receiver receiver, FileServer* file_server);
  ~WorkerServer();

  // For `rung worker --connect`, on this host and on others.
  const Endpoint& inner_address() const { return inner_; }
  const Endpoint& outer_address() const { return outer_; }
  // The text of an invitation that lasts for this run only. Empty without a file_server.
  const std::string& launchers_invitation() const { return launchers_invitation_; }
  // Tells the user how to add a worker.
  std::string instructions() const;

  // Looks whether `rung revoke` has been run since the last call. If so it returns true, and the
  // old invitation admits nobody any more.
  bool heed_revocation();

 private:
  SweepFolder folder_;
  Endpoint inner_;
  Endpoint outer_;
  bool loopback_only_;
  std::optional<StoredInvitation> standing_;
  std::optional<Path> invitation_file_;
  std::string launchers_invitation_;
  std::optional<Server> server_;
  std::optional<PublishedAddress> published_;
};

}  // namespace rung
