#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "base/event_loop.h"
#include "proto/link.h"
#include "proto/transport.h"

namespace rung {

// A worker's conversation with its scheduler, kept up across broken streams. For the loop's thread.
//
// While the loop is held up, as by a slow disk, another thread sends the heartbeats, so that the
// worker does not pass for dead.
class Uplink {
 public:
  // `hello` needs only the worker's own description.
  Uplink(EventLoop& loop, std::string address, Credentials credentials, v1::Hello hello,
         std::function<void(const v1::Message&)> on_message);

  // For a worker that would be killed if its scheduler died: silence can only mean that the
  // scheduler is suspended.
  void never_give_up() { gives_up_ = false; }

  // Ends the conversation as the scheduler's silence would.
  void give_up();

  // Why the scheduler has not been heard from, for the user.
  std::string trouble() const;

  std::uint64_t worker() const { return hello_.worker(); }
  Link& link() { return link_; }

  // Sends what is queued, or a heartbeat if one is due, and reconnects if need be. Call it after
  // every turn of the loop, and at least every kTick seconds.
  void flush();
  static constexpr double kTick = 0.25;

  // Set once the conversation is over for good: the scheduler has ended it, or has been silent for
  // longer than it would wait for us.
  const std::optional<StreamEnd>& end() const { return end_; }

 private:
  void connect();
  void disconnect();
  void beat(const std::stop_token& stop);
  void on_packet(v1::Packet packet);
  void on_stream_end(const StreamEnd& end);

  EventLoop& loop_;
  std::string address_;
  Credentials credentials_;
  v1::Hello hello_;
  std::function<void(const v1::Message&)> on_message_;
  Link link_;
  double heartbeat_timeout_ = 30;  // Until the welcome gives the sweep's own.
  bool gives_up_ = true;
  bool must_acknowledge_ = false;
  AwakeClock clock_;
  double heard_ = 0;
  double connected_ = 0;
  double sent_ = 0;
  std::string last_error_ = "no answer";
  std::optional<StreamEnd> end_;
  std::optional<Mailbox> mailbox_;  // Of the current stream, which must be destroyed first.

  // Shared with the heartbeat's thread.
  std::atomic<double> last_turn_ = monotonic_seconds();
  std::mutex stream_mutex_;  // Held to use `stream_` from that thread, or to replace it.
  std::optional<ClientStream> stream_;
  std::jthread heartbeat_;
};

}  // namespace rung
