#include "proto/uplink.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <random>

namespace rung {
namespace {

// A loop that stands still for longer is not slow but stuck, and its trials should go elsewhere.
constexpr double kLongestHoldUp = 600;

}  // namespace

Uplink::Uplink(EventLoop& loop, std::string address, Credentials credentials, v1::Hello hello,
               std::function<void(const v1::Message&)> on_message)
    : loop_(loop),
      address_(std::move(address)),
      credentials_(std::move(credentials)),
      hello_(std::move(hello)),
      on_message_(std::move(on_message)) {
  std::random_device random;
  hello_.set_version(RUNG_VERSION);
  hello_.set_worker(std::uint64_t{random()} << 32 | random());
  connect();
  heartbeat_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
}

void Uplink::beat(const std::stop_token& stop) {
  std::condition_variable_any never;
  std::unique_lock lock(stream_mutex_);
  while (!stop.stop_requested()) {
    never.wait_for(lock, stop, std::chrono::duration<double>(kTick), [] { return false; });
    const double held_up = monotonic_seconds() - last_turn_;
    if (stream_ && held_up > kTick && held_up < kLongestHoldUp) stream_->send({});
  }
}

void Uplink::disconnect() {
  const std::lock_guard lock(stream_mutex_);
  stream_.reset();
}

void Uplink::connect() {
  disconnect();
  mailbox_.emplace(loop_);
  const std::lock_guard lock(stream_mutex_);  // The hello must be the first packet.
  stream_.emplace(
      address_, credentials_,
      [this](v1::Packet packet) {
        mailbox_->post(
            [this, packet = std::move(packet)]() mutable { on_packet(std::move(packet)); });
      },
      [this](const StreamEnd& end) { mailbox_->post([this, end] { on_stream_end(end); }); });
  link_.rewind();
  v1::Packet packet = link_.take_packet();
  *packet.mutable_hello() = hello_;
  stream_->send(std::move(packet));
  connected_ = sent_ = clock_.now();
}

void Uplink::on_packet(v1::Packet packet) {
  heard_ = clock_.now();
  last_error_ = "no answer";
  for (const v1::Message& message : link_.receive(std::move(packet))) {
    if (message.has_welcome()) {
      hello_.set_returning(true);
      heartbeat_timeout_ = message.welcome().heartbeat_timeout();
    }
    // The scheduler hangs up once it hears that we know.
    if (message.has_dismiss()) must_acknowledge_ = true;
    on_message_(message);
  }
}

void Uplink::on_stream_end(const StreamEnd& end) {
  disconnect();
  if (!end.message.empty()) last_error_ = end.message;
  if (end.kind != StreamEnd::Kind::kBroken) end_ = end;
}

std::string Uplink::trouble() const {
  return fmt::format("cannot reach the scheduler at {}: {}", address_, last_error_);
}

void Uplink::give_up() {
  if (!end_) end_ = {.message = trouble()};
}

void Uplink::flush() {
  if (end_) return;
  last_turn_ = monotonic_seconds();
  const double now = clock_.now();
  // A stream across a broken network gives no error, and is slow to recover: try a new one.
  const bool stalled =
      gives_up_ && now - std::max(heard_, connected_) > std::clamp(heartbeat_timeout_ / 3, 1., 5.);
  if (gives_up_ && now - heard_ > heartbeat_timeout_) {
    give_up();
  } else if (stalled || (!stream_ && now - connected_ > kTick)) {
    connect();
  } else if (stream_ && (link_.has_unsent() || std::exchange(must_acknowledge_, false) ||
                         now - sent_ >= std::min(heartbeat_timeout_ / 8, 1.))) {
    stream_->send(link_.take_packet());
    sent_ = now;
  }
}

}  // namespace rung
