#include "proto/transport.h"

#include <absl/log/globals.h>
#include <grpcpp/grpcpp.h>
#include <malloc.h>

#include <deque>
#include <future>
#include <mutex>

#include "base/errors.h"
#include "proto/file_server.grpc.pb.h"
#include "proto/scheduler.grpc.pb.h"

namespace rung {

// gRPC takes one write at a time, and needs it to stay put until it is done.
template <typename Reactor>
class PacketWriter : public Reactor {
 protected:
  void write(v1::Packet packet) {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    packets_.push_back(std::move(packet));
    if (packets_.size() == 1) this->StartWrite(&packets_.front());
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    if (!ok || closed_) return;
    packets_.pop_front();
    if (!packets_.empty()) this->StartWrite(&packets_.front());
  }

  void read() {
    const std::lock_guard lock(mutex_);
    if (!closed_) this->StartRead(&incoming_);
  }

  v1::Packet take_incoming() { return std::exchange(incoming_, {}); }

  // No operation starts after this. Returns false if it had been called before.
  bool stop() {
    const std::lock_guard lock(mutex_);
    return !std::exchange(closed_, true);
  }

 private:
  std::recursive_mutex mutex_;
  std::deque<v1::Packet> packets_;
  v1::Packet incoming_;
  bool closed_ = false;
};

namespace {

constexpr const char* kTokenKey = "rung-token";
constexpr int kLargestPacket = 256 << 20;
// Parcels have no heartbeats, so gRPC's own pings find out that their connection is dead.
constexpr int kMillisecondsBetweenPings = 5'000;
constexpr int kMillisecondsForAPing = 10'000;
// How far a sender may get ahead of the disk at the other end. gRPC's own estimate has no bound.
constexpr int kParcelBytesInFlight = 16 << 20;

// One thread allocates a parcel's buffers and another frees them. By default glibc would hand them
// back to the kernel every time, and fetching them again takes a third of a transfer's time.
void keep_freed_buffers() {
  ::mallopt(M_ARENA_MAX, 1);
  ::mallopt(M_MMAP_THRESHOLD, 4 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kParcelBytesInFlight);
}

// gRPC would remark on every failed handshake, which a StreamEnd tells of in better words.
void quieten_grpc() {
  if (std::getenv("GRPC_VERBOSITY") == nullptr)
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kError);
}

grpc::Status status_of(const StreamEnd& end) {
  return {end.kind == StreamEnd::Kind::kForgotten ? grpc::NOT_FOUND
          : end.kind == StreamEnd::Kind::kRefused ? grpc::UNAUTHENTICATED
                                                  : grpc::UNAVAILABLE,
          end.message};
}

StreamEnd end_of(const grpc::Status& status) {
  // gRPC has no code for this, and takes it for a passing fault.
  if (status.error_message().find("certificate verify failed") != std::string::npos) {
    return {StreamEnd::Kind::kRefused, "its certificate is not this sweep's."};
  }
  return {status.error_code() == grpc::NOT_FOUND         ? StreamEnd::Kind::kForgotten
          : status.error_code() == grpc::UNAUTHENTICATED ? StreamEnd::Kind::kRefused
                                                         : StreamEnd::Kind::kBroken,
          status.error_message()};
}

std::shared_ptr<grpc::ServerCredentials> server_security(const Credentials& credentials) {
  if (!credentials.uses_tls()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({credentials.key, credentials.certificate});
  return grpc::SslServerCredentials(options);
}

std::shared_ptr<grpc::ChannelCredentials> client_security(const Credentials& credentials) {
  return credentials.uses_tls() ? grpc::SslCredentials({.pem_root_certs = credentials.certificate})
                                : grpc::InsecureChannelCredentials();
}

std::shared_ptr<grpc::Channel> channel_to(const std::string& address,
                                          const Credentials& credentials,
                                          grpc::ChannelArguments arguments = {}) {
  quieten_grpc();
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // The token is not for any proxy's eyes.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Never reuse a stalled connection.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetMaxReceiveMessageSize(kLargestPacket);
  arguments.SetSslTargetNameOverride(Credentials::kServerName);
  return grpc::CreateCustomChannel(address, client_security(credentials), arguments);
}

}  // namespace

// The tokens that a server accepts. Thread-safe.
class TokenGate {
 public:
  static constexpr const char* kRefusal =
      "the token is not this sweep's, or its invitation was revoked.";

  explicit TokenGate(Server::Tokens tokens) : tokens_(std::move(tokens)) {}

  void set(v1::Hello::Pass pass, std::string token) {
    const std::lock_guard lock(mutex_);
    tokens_[pass] = std::move(token);
  }

  std::optional<v1::Hello::Pass> pass_of(const grpc::ServerContextBase& call) const {
    const auto offer = call.client_metadata().find(kTokenKey);
    if (offer == call.client_metadata().end()) return std::nullopt;
    const std::lock_guard lock(mutex_);
    for (const auto& [pass, token] : tokens_) {
      if (token_accepts(token, {offer->second.data(), offer->second.size()})) return pass;
    }
    return std::nullopt;
  }

 private:
  mutable std::mutex mutex_;
  Server::Tokens tokens_;
};

// Synchronous, since each call waits for the disk, and gRPC then holds its sender back.
class FileService : public v1::FileServer::Service {
 public:
  FileService(const TokenGate& gate, Server::ParcelHandler handler)
      : gate_(gate), handler_(std::move(handler)) {}

 private:
  using Call = grpc::ServerReaderWriter<v1::Parcel, v1::Parcel>;

  struct Stream : ParcelStream {
    Stream(grpc::ServerContext& context, Call& call) : context(context), call(call) {}
    bool send(const v1::Parcel& parcel) override { return call.Write(parcel); }
    bool receive(v1::Parcel& parcel) override { return call.Read(&parcel); }
    void cancel() override { context.TryCancel(); }

    grpc::ServerContext& context;
    Call& call;
  };

  grpc::Status Open(grpc::ServerContext* context, Call* call) override {
    if (!gate_.pass_of(*context))
      return status_of({StreamEnd::Kind::kRefused, TokenGate::kRefusal});
    Stream stream(*context, *call);
    handler_(stream);
    return grpc::Status::OK;
  }

  const TokenGate& gate_;
  const Server::ParcelHandler handler_;
};

namespace {

using ServerReactor = grpc::ServerBidiReactor<v1::Packet, v1::Packet>;

class AcceptedStream : public PacketWriter<ServerReactor>, public ServerStream {
 public:
  // The stream owns itself until gRPC is done with it.
  static AcceptedStream* create(const Server::Receiver& receiver, const TokenGate& gate,
                                const grpc::ServerContextBase& call) {
    const auto stream = std::make_shared<AcceptedStream>(receiver, gate, call);
    stream->self_ = stream;
    if (stream->pass()) stream->read();
    return stream.get();
  }

  AcceptedStream(const Server::Receiver& receiver, const TokenGate& gate,
                 const grpc::ServerContextBase& call)
      : receiver_(receiver), gate_(gate), call_(call) {}

  void send(v1::Packet packet) override { write(std::move(packet)); }

  void close(const StreamEnd& end) override {
    if (stop()) Finish(status_of(end));
  }

 private:
  // Closes the stream if it has none.
  std::optional<v1::Hello::Pass> pass() {
    const auto pass = gate_.pass_of(call_);
    if (!pass) close({StreamEnd::Kind::kRefused, TokenGate::kRefusal});
    return pass;
  }

  void OnReadDone(bool ok) override {
    if (!ok) return close({});
    v1::Packet packet = take_incoming();
    if (packet.has_hello()) {
      const auto now = pass();  // It may have been revoked since the stream began.
      if (!now) return;
      packet.mutable_hello()->set_pass(*now);
    }
    receiver_(self_, std::move(packet));
    read();
  }

  void OnDone() override { const auto last_use = std::move(self_); }

  const Server::Receiver& receiver_;
  const TokenGate& gate_;
  const grpc::ServerContextBase& call_;
  std::shared_ptr<AcceptedStream> self_;
};

class FileServerCall : public ParcelStream {
 public:
  FileServerCall(const std::string& address, const Credentials& credentials) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kMillisecondsBetweenPings);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kMillisecondsForAPing);
    arguments.SetInt(kPingTimeoutArgument, kMillisecondsForAPing);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kParcelBytesInFlight);
    keep_freed_buffers();
    stub_ = v1::FileServer::NewStub(channel_to(address, credentials, arguments));
    context_.AddMetadata(kTokenKey, credentials.token);
  }

  ~FileServerCall() override { context_.TryCancel(); }

  bool send(const v1::Parcel& parcel) override { return call().Write(parcel); }
  bool receive(v1::Parcel& parcel) override { return call().Read(&parcel); }
  void cancel() override { context_.TryCancel(); }

 private:
  using Call = grpc::ClientReaderWriter<v1::Parcel, v1::Parcel>;
  static constexpr const char* kPingTimeoutArgument = "grpc.http2.ping_timeout_ms";

  Call& call() {
    if (!call_) call_ = stub_->Open(&context_);
    return *call_;
  }

  std::unique_ptr<v1::FileServer::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<Call> call_;
};

}  // namespace

class Server::Service : public v1::Scheduler::CallbackService {
 public:
  Service(const std::string& address, const Credentials& credentials, Receiver receiver,
          ParcelHandler file_server, Tokens invitations)
      : gate_(std::move(invitations)), receiver_(std::move(receiver)) {
    gate_.set(v1::Hello::FOLDER, credentials.token);
    quieten_grpc();
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, server_security(credentials), &port_);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kLargestPacket);
    builder.RegisterService(this);
    if (file_server) {
      builder.RegisterService(&file_server_.emplace(gate_, std::move(file_server)));
      builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
      builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
      builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kParcelBytesInFlight);
      keep_freed_buffers();
    }
    server_ = builder.BuildAndStart();
    if (!server_) {
      throw InputError("cannot listen on {}; is it an address of this host, and free?", address);
    }
  }

  ~Service() override { server_->Shutdown(std::chrono::system_clock::now()); }

  int port() const { return port_; }
  TokenGate& gate() { return gate_; }

 private:
  ServerReactor* Join(grpc::CallbackServerContext* context) override {
    return AcceptedStream::create(receiver_, gate_, *context);
  }

  TokenGate gate_;
  const Receiver receiver_;
  std::optional<FileService> file_server_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

Server::Server(const std::string& address, const Credentials& credentials, Receiver receiver,
               ParcelHandler file_server, Tokens invitations)
    : service_(std::make_unique<Service>(address, credentials, std::move(receiver),
                                         std::move(file_server), std::move(invitations))) {}

Server::~Server() = default;

int Server::port() const { return service_->port(); }

void Server::set_token(v1::Hello::Pass pass, std::string token) {
  service_->gate().set(pass, std::move(token));
}

class ClientStream::Call : public PacketWriter<grpc::ClientBidiReactor<v1::Packet, v1::Packet>> {
 public:
  Call(const std::string& address, const Credentials& credentials,
       std::function<void(v1::Packet)> on_packet, std::function<void(StreamEnd)> on_end)
      : on_packet_(std::move(on_packet)), on_end_(std::move(on_end)) {
    stub_ = v1::Scheduler::NewStub(channel_to(address, credentials));
    context_.AddMetadata(kTokenKey, credentials.token);
    stub_->async()->Join(&context_, this);
    AddHold();  // Until reading fails, since writes start outside any reaction.
    read();
    StartCall();
  }

  ~Call() override {
    context_.TryCancel();
    done_.get_future().wait();
  }

  using PacketWriter::write;

 private:
  void OnReadDone(bool ok) override {
    if (ok) {
      on_packet_(take_incoming());
      read();
    } else if (stop()) {
      RemoveHold();
    }
  }

  void OnDone(const grpc::Status& status) override {
    on_end_(end_of(status));
    done_.set_value();
  }

  const std::function<void(v1::Packet)> on_packet_;
  const std::function<void(StreamEnd)> on_end_;
  std::unique_ptr<v1::Scheduler::Stub> stub_;
  grpc::ClientContext context_;
  std::promise<void> done_;
};

ClientStream::ClientStream(const std::string& address, const Credentials& credentials,
                           std::function<void(v1::Packet)> on_packet,
                           std::function<void(StreamEnd)> on_end)
    : call_(std::make_unique<Call>(address, credentials, std::move(on_packet), std::move(on_end))) {
}

ClientStream::~ClientStream() = default;

void ClientStream::send(v1::Packet packet) { call_->write(std::move(packet)); }

std::unique_ptr<ParcelStream> call_file_server(const std::string& address,
                                               const Credentials& credentials) {
  return std::make_unique<FileServerCall>(address, credentials);
}

}  // namespace rung
