#include "trainer/parallel/meeting_point.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/errors.h"
#include "base/files.h"

namespace rung {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

std::string required_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw Error("the ranks cannot meet, since {} is not set", name);
  return value;
}

// Null if there is none.
Addresses resolve(const std::string& host, std::uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) found = nullptr;
  return {found, &freeaddrinfo};
}

}  // namespace

MeetingPoint::MeetingPoint()
    : host_(required_variable("MASTER_ADDR")), port_(std::stoi(required_variable("MASTER_PORT"))) {}

std::optional<int> MeetingPoint::listen() const {
  const Addresses address = resolve(host_, port_, AI_NUMERICHOST);
  if (!address) return std::nullopt;
  const Descriptor listener(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    throw Error("cannot listen on port {} of {}: {}", port_, host_, std::strerror(errno));
  }
  return fcntl(listener.get(), F_DUPFD_CLOEXEC, 0);
}

std::optional<std::string> MeetingPoint::own_address() const {
  const Addresses first_rank = resolve(host_, port_, 0);
  if (!first_rank) return std::nullopt;
  // Connecting a datagram socket chooses a route, and sends nothing.
  const Descriptor probe(socket(first_rank->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  std::array<char, NI_MAXHOST> text{};
  if (connect(probe.get(), first_rank->ai_addr, first_rank->ai_addrlen) != 0 ||
      getsockname(probe.get(), reinterpret_cast<sockaddr*>(&own), &size) != 0 ||
      getnameinfo(reinterpret_cast<sockaddr*>(&own), size, text.data(), text.size(), nullptr, 0,
                  NI_NUMERICHOST) != 0) {
    return std::nullopt;
  }
  return text.data();
}

}  // namespace rung
