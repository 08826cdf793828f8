#pragma once

#include "proto/transport.h"
#include "scheduler/service/published_address.h"

namespace rung {

// Where workers come in: the server, with the files that let them find and trust it. The files go
// when it does.
class WorkerServer {
 public:
  // `listen` names this host or one of its IPs; without it, only this host's launcher knows the
  // way in. Anything beyond loopback uses TLS. Throws InputError if the address cannot be had.
  WorkerServer(const SweepFolder& folder, const std::optional<Endpoint>& listen,
               Server::Receiver receiver);
  ~WorkerServer();

  // For `rung worker --connect`, on this host and on others.
  const Endpoint& inner_address() const { return inner_; }
  const Endpoint& outer_address() const { return outer_; }
  // Tells the user how to add a worker.
  std::string invitation() const;

 private:
  SweepFolder folder_;
  Endpoint inner_;
  Endpoint outer_;
  bool loopback_only_;
  std::optional<Server> server_;
  std::optional<PublishedAddress> published_;
};

}  // namespace rung
