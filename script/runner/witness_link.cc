#include "script/runner/witness_link.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace rung {

WitnessLink::WitnessLink()
    : listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      attention_(::memfd_create("attention", MFD_CLOEXEC)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  // Bound without a name, it is given an abstract one, which leaves no file behind.
  if (::bind(listener_.get(), generic, sizeof address.sun_family) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0 ||
      ::getsockname(listener_.get(), generic, &length) != 0 ||
      ::ftruncate(attention_.get(), 1) != 0)
    throw_file_error("create", "a socket", errno);
  name_.assign(address.sun_path + 1, length - sizeof address.sun_family - 1);
}

std::map<std::string, std::string> WitnessLink::environment() const {
  return {{"RUNG_WITNESS", name_},
          {"RUNG_WITNESS_ATTENTION", fmt::format("/proc/{}/fd/{}", ::getpid(), attention_.get())}};
}

std::vector<int> WitnessLink::descriptors() const {
  std::vector<int> all;
  if (listener_) all.push_back(listener_.get());
  if (socket_) all.push_back(socket_->descriptor());
  return all;
}

void WitnessLink::accept_any() {
  Descriptor caller(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ucred peer{};
  socklen_t length = sizeof peer;
  if (!caller || ::getsockopt(caller.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 ||
      peer.uid != ::geteuid())
    return;
  // A process that trains keeps the link. One that only starts others hands it on.
  if (socket_ && trains_) return;
  socket_.emplace(std::move(caller));
  trains_ = false;
  steps_before_ += std::exchange(steps_, 0);
}

std::optional<Json> WitnessLink::receive() {
  if (socket_ && socket_->is_ready()) {
    std::optional<Json> message = socket_->receive();
    if (message) {
      steps_ = message->value("steps", steps_);
      trains_ = trains_ || message->value("trains", false);
      return message;
    }
    socket_.reset();
  }
  if (listener_) accept_any();
  return std::nullopt;
}

void WitnessLink::send(const Json& message) {
  if (socket_ && !socket_->send(message)) socket_.reset();
}

void WitnessLink::hang_up() {
  socket_.reset();
  listener_.close();
}

void WitnessLink::call_for_attention(bool is_called) {
  if (std::exchange(is_called_, is_called) == is_called) return;
  std::ignore = ::pwrite(attention_.get(), is_called ? "\1" : "\0", 1, 0);
}

}  // namespace rung
