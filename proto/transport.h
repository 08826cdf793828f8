#pragma once

#include <functional>
#include <memory>
#include <string>

#include "proto/credentials.h"
#include "proto/scheduler.pb.h"

// Packets over gRPC. The only part of rung that includes gRPC's headers.

namespace rung {

// Why a stream ended.
struct StreamEnd {
  enum class Kind {
    kBroken,     // Worth trying again.
    kForgotten,  // The scheduler has given this worker up, and would take it back as a new one.
    kRefused,
  };
  Kind kind = Kind::kBroken;
  std::string message;
};

// The scheduler's end of one worker's stream. Thread-safe, and no call blocks.
class ServerStream {
 public:
  virtual ~ServerStream() = default;
  // Dropped if the stream has ended.
  virtual void send(v1::Packet packet) = 0;
  virtual void close(const StreamEnd& end) = 0;
};

// Accepts streams that carry the token, over TLS if the credentials have a certificate. Any other
// stream is refused unread.
class Server {
 public:
  // Called on gRPC's threads.
  using Receiver = std::function<void(const std::shared_ptr<ServerStream>&, v1::Packet)>;

  // `address` is HOST:PORT, where port 0 takes any that is free. Throws InputError if it is taken.
  Server(const std::string& address, const Credentials& credentials, Receiver receiver);
  ~Server();

  int port() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

// A worker's end of one stream. The callbacks come on another thread, `on_end` last, and none after
// destruction. No call blocks.
class ClientStream {
 public:
  ClientStream(const std::string& address, const Credentials& credentials,
               std::function<void(v1::Packet)> on_packet, std::function<void(StreamEnd)> on_end);
  ~ClientStream();

  void send(v1::Packet packet);

 private:
  class Call;
  std::unique_ptr<Call> call_;
};

}  // namespace rung
