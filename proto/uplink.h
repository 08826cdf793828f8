#pragma once

#include <optional>

#include "base/event_loop.h"
#include "proto/link.h"
#include "proto/transport.h"

namespace rung {

// A worker's conversation with its scheduler, kept up across broken streams. For the loop's thread.
class Uplink {
 public:
  // `hello` needs only the worker's own description.
  Uplink(EventLoop& loop, std::string address, Credentials credentials, v1::Hello hello,
         std::function<void(const v1::Message&)> on_message);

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
  void on_packet(v1::Packet packet);
  void on_stream_end(const StreamEnd& end);

  EventLoop& loop_;
  std::string address_;
  Credentials credentials_;
  v1::Hello hello_;
  std::function<void(const v1::Message&)> on_message_;
  Link link_;
  double heartbeat_timeout_ = 30;  // Until the welcome gives the sweep's own.
  double heard_;
  double connected_ = 0;
  double sent_ = 0;
  std::string last_error_ = "no answer";
  std::optional<StreamEnd> end_;
  std::optional<Mailbox> mailbox_;  // Of the current stream, which must be destroyed first.
  std::optional<ClientStream> stream_;
};

}  // namespace rung
