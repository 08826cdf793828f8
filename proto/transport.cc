#include "proto/transport.h"

#include <absl/log/globals.h>
#include <grpcpp/grpcpp.h>

#include <deque>
#include <future>
#include <mutex>

#include "base/errors.h"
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

using ServerReactor = grpc::ServerBidiReactor<v1::Packet, v1::Packet>;

class AcceptedStream : public PacketWriter<ServerReactor>, public ServerStream {
 public:
  // The stream owns itself until gRPC is done with it.
  static AcceptedStream* create(const Server::Receiver& receiver) {
    const auto stream = std::make_shared<AcceptedStream>(receiver);
    stream->self_ = stream;
    return stream.get();
  }

  explicit AcceptedStream(const Server::Receiver& receiver) : receiver_(receiver) {}

  using PacketWriter::read;
  void send(v1::Packet packet) override { write(std::move(packet)); }

  void close(const StreamEnd& end) override {
    if (stop()) Finish(status_of(end));
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return close({});
    receiver_(self_, take_incoming());
    read();
  }

  void OnDone() override { const auto last_use = std::move(self_); }

  const Server::Receiver& receiver_;
  std::shared_ptr<AcceptedStream> self_;
};

}  // namespace

class Server::Service : public v1::Scheduler::CallbackService {
 public:
  Service(const std::string& address, Credentials credentials, Receiver receiver)
      : credentials_(std::move(credentials)), receiver_(std::move(receiver)) {
    quieten_grpc();
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, server_security(credentials_), &port_);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kLargestPacket);
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (!server_) {
      throw InputError("cannot listen on {}; is it an address of this host, and free?", address);
    }
  }

  ~Service() override { server_->Shutdown(std::chrono::system_clock::now()); }

  int port() const { return port_; }

 private:
  ServerReactor* Join(grpc::CallbackServerContext* context) override {
    AcceptedStream* stream = AcceptedStream::create(receiver_);
    const auto token = context->client_metadata().find(kTokenKey);
    if (token != context->client_metadata().end() &&
        credentials_.accepts({token->second.data(), token->second.size()})) {
      stream->read();
    } else {
      stream->close({StreamEnd::Kind::kRefused, "the token is not this sweep's."});
    }
    return stream;
  }

  const Credentials credentials_;
  const Receiver receiver_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

Server::Server(const std::string& address, const Credentials& credentials, Receiver receiver)
    : service_(std::make_unique<Service>(address, credentials, std::move(receiver))) {}

Server::~Server() = default;

int Server::port() const { return service_->port(); }

class ClientStream::Call : public PacketWriter<grpc::ClientBidiReactor<v1::Packet, v1::Packet>> {
 public:
  Call(const std::string& address, const Credentials& credentials,
       std::function<void(v1::Packet)> on_packet, std::function<void(StreamEnd)> on_end)
      : on_packet_(std::move(on_packet)), on_end_(std::move(on_end)) {
    quieten_grpc();
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // The token is not for any proxy's eyes.
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Never reuse a stalled connection.
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetMaxReceiveMessageSize(kLargestPacket);
    arguments.SetSslTargetNameOverride(Credentials::kServerName);
    stub_ = v1::Scheduler::NewStub(
        grpc::CreateCustomChannel(address, client_security(credentials), arguments));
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

}  // namespace rung
