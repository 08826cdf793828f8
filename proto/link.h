#pragma once

#include <deque>
#include <vector>

#include "proto/scheduler.pb.h"

namespace rung {

// One end of a conversation in which every message arrives once and in order, though the stream
// under it may break and be replaced. Pure: it only makes and takes packets.
class Link {
 public:
  // Queues a message, to be filled in before the next `take_packet`.
  v1::Message& add() { return unacknowledged_.emplace_back(); }
  bool has_unsent() const { return sent_ < acknowledged_ + unacknowledged_.size(); }
  bool is_acknowledged() const { return unacknowledged_.empty(); }

  // Whatever has not been sent on this stream; with nothing to send, a heartbeat.
  v1::Packet take_packet();
  // The messages in `packet` that are new.
  std::vector<v1::Message> receive(v1::Packet packet);
  // The stream was replaced: what has not been acknowledged may never have arrived.
  void rewind() { sent_ = acknowledged_; }

 private:
  std::deque<v1::Message> unacknowledged_;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace rung
