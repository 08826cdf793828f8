#pragma once

#include <optional>
#include <string>
#include <string_view>

// Addresses of hosts. An "IP" here is a numeric IPv4 or IPv6 address, without brackets.

namespace rung {

struct Endpoint {
  std::string host;  // A name or an IP; empty if none was given.
  int port = 0;      // 0 if none was given.

  // HOST:PORT or [IPV6]:PORT, where either part may be left out. Throws InputError.
  static Endpoint parse(std::string_view text);
  std::string text() const;

  bool operator==(const Endpoint&) const = default;
};

// A host's IP, version 4 if it has both. May ask a name server. Throws InputError if it has none.
std::string resolve_host(const std::string& host);

bool is_loopback(std::string_view ip);
// True for 0.0.0.0 and ::, which stand for all of this host's IPs.
bool is_wildcard(std::string_view ip);

// The IP that this host's packets to `ip` come from. Sends nothing. Throws Error without a route.
std::string own_ip_towards(const std::string& ip);
// The name of the interface that has this IP.
std::optional<std::string> interface_with(const std::string& ip);

// What other hosts most likely reach this one by: its name if that leads to one of its interfaces,
// and otherwise the first IP beyond loopback.
std::string outward_name();

// Throws InputError unless a server could listen at this IP and port now.
void require_free(const Endpoint& endpoint);

}  // namespace rung
