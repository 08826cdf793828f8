#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rung {

// Rank 0's TCP address: MASTER_PORT at MASTER_ADDR.
class MeetingPoint {
 public:
  MeetingPoint();

  const std::string& host() const { return host_; }
  std::uint16_t port() const { return port_; }

  // A listening socket, which the caller owns. Nothing if the host is a name, which other hosts may
  // resolve to any of this one's addresses.
  std::optional<int> listen() const;

  // The address at which the other ranks can reach this one, if the route to rank 0 shows it.
  std::optional<std::string> own_address() const;

 private:
  std::string host_;
  std::uint16_t port_;
};

}  // namespace rung
