#include "base/network.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "base/errors.h"
#include "base/files.h"
#include "base/machine.h"
#include "base/text.h"

namespace rung {
namespace {

constexpr int kDiscardPort = 9;

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

AddressList look_up(const Endpoint& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      ::getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
  if (error != 0) {
    throw InputError("cannot find the host '{}': {}. Check its name, or give its IP address.",
                     endpoint.host, ::gai_strerror(error));
  }
  return {found, &::freeaddrinfo};
}

std::string ip_of(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

struct Interface {
  std::string name;
  std::string ip;
};

// Those that are up, once for each of their IPs, version 4 first.
std::vector<Interface> interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, &::freeifaddrs);
  std::vector<Interface> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      if ((entry->ifa_flags & IFF_UP) != 0)
        found.push_back({entry->ifa_name, ip_of(entry->ifa_addr)});
    }
  }
  return found;
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text) {
  std::string_view host = text, port = "0";
  const std::size_t colon = text.rfind(':');
  if (text.find_first_not_of("0123456789") == std::string_view::npos) {
    host = "";
    port = text;
  } else if (colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    port = text.substr(colon + 1);
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto number = parse_number<std::uint16_t>(port);
  if (!number || host.find_first_of(bracketed ? "[]/ " : "[]/ :") != std::string_view::npos) {
    throw InputError("'{}' is not an address; write HOST:PORT, as in node1:7700 or [::1]:7700.",
                     text);
  }
  return {std::string(host), *number};
}

std::string Endpoint::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

std::string resolve_host(const std::string& host) {
  const AddressList found = look_up({host});
  for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
    if (entry->ai_family == AF_INET) return ip_of(entry->ai_addr);
  }
  return ip_of(found->ai_addr);
}

bool is_loopback(std::string_view ip) { return ip.starts_with("127.") || ip == "::1"; }

bool is_wildcard(std::string_view ip) { return ip == "0.0.0.0" || ip == "::"; }

std::string own_ip_towards(const std::string& ip) {
  const AddressList target = look_up({ip, kDiscardPort});
  // Connecting a datagram socket only chooses its route.
  const Descriptor probe(::socket(target->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* own = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (::connect(probe.get(), target->ai_addr, target->ai_addrlen) != 0 ||
      ::getsockname(probe.get(), own, &size) != 0) {
    throw Error("cannot reach {}: {}", ip, std::strerror(errno));
  }
  return ip_of(own);
}

std::optional<std::string> interface_with(const std::string& ip) {
  const std::vector<Interface> all = interfaces();
  const auto found = std::ranges::find(all, ip, &Interface::ip);
  return found == all.end() ? std::nullopt : std::optional(found->name);
}

std::string outward_name() {
  try {
    const std::string ip = resolve_host(host_name());
    if (!is_loopback(ip) && interface_with(ip)) return host_name();
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): then others cannot find it either.
  }
  for (const Interface& interface : interfaces()) {
    if (!is_loopback(interface.ip) && !interface.ip.starts_with("fe80:")) return interface.ip;
  }
  return "127.0.0.1";
}

void require_free(const Endpoint& endpoint) {
  const AddressList address = look_up(endpoint);
  const Descriptor probe(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (probe && ::setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      ::bind(probe.get(), address->ai_addr, address->ai_addrlen) == 0) {
    return;
  }
  const int error = errno;
  throw InputError("cannot listen on {}: {}; {}.", endpoint.text(), std::strerror(error),
                   error == EADDRNOTAVAIL ? "give an address of this host, or 0.0.0.0 for all"
                                          : "choose another port, or 0 for any that is free");
}

}  // namespace rung
