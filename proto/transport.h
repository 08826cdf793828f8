#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "proto/credentials.h"
#include "proto/parcel_stream.h"
#include "proto/scheduler.pb.h"

// Packets and parcels over gRPC. The only part of rung that includes gRPC's headers.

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

// Accepts streams that carry a token, over TLS if the credentials have a certificate. Any other
// stream is refused unread.
class Server {
 public:
  // Called on gRPC's threads.
  using Receiver = std::function<void(const std::shared_ptr<ServerStream>&, v1::Packet)>;
  // Serves an invited worker's stream of parcels to its end, on a thread that it may block.
  using ParcelHandler = std::function<void(ParcelStream&)>;
  // By what they admit. The folder's is in the credentials.
  using Tokens = std::map<v1::Hello::Pass, std::string>;

  // `address` is HOST:PORT, where port 0 takes any that is free. Throws InputError if it is taken.
  Server(const std::string& address, const Credentials& credentials, Receiver receiver,
         ParcelHandler file_server = {}, Tokens invitations = {});
  ~Server();

  int port() const;
  // For the streams that begin from now on. An empty token admits nobody. Thread-safe.
  void set_token(v1::Hello::Pass pass, std::string token);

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

// A stream to the scheduler's file_server, on a connection of its own that the first parcel opens.
// It ends if the network is silent for some 15 s.
std::unique_ptr<ParcelStream> call_file_server(const std::string& address,
                                               const Credentials& credentials);

}  // namespace rung
