#include "proto/link.h"

#include <algorithm>

namespace rung {

v1::Packet Link::take_packet() {
  v1::Packet packet;
  packet.set_received(received_);
  packet.set_first(sent_);
  for (; has_unsent(); ++sent_) *packet.add_messages() = unacknowledged_[sent_ - acknowledged_];
  return packet;
}

std::vector<v1::Message> Link::receive(v1::Packet packet) {
  for (; acknowledged_ < packet.received() && !unacknowledged_.empty(); ++acknowledged_) {
    unacknowledged_.pop_front();
  }
  sent_ = std::max(sent_, acknowledged_);
  std::vector<v1::Message> fresh;
  std::uint64_t number = packet.first();
  for (v1::Message& message : *packet.mutable_messages()) {
    if (number++ != received_) continue;
    fresh.push_back(std::move(message));
    ++received_;
  }
  return fresh;
}

}  // namespace rung
