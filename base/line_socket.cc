#include "base/line_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/json.h"

namespace rung {

bool LineSocket::send(const Json& message) {
  const std::string line = to_text(message) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(sent);
  }
  return true;
}

std::optional<Json> LineSocket::receive() {
  std::size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 16384> chunk;
    const ssize_t count = ::read(socket_.get(), chunk.data(), chunk.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return std::nullopt;
    unread_.append(chunk.data(), count);
    end = unread_.find('\n', unread_.size() - count);
  }
  const std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return std::optional<Json>(std::in_place, parse_json(line, "a message"));
}

bool LineSocket::is_ready() const {
  pollfd readable{.fd = socket_.get(), .events = POLLIN};
  return !unread_.empty() || ::poll(&readable, 1, 0) > 0;
}

}  // namespace rung
