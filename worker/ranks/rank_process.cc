#include "worker/ranks/rank_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/text.h"
#include "worker/mps/control.h"
#include "worker/ranks/guard_signal.h"

namespace rung {
namespace {

constexpr int kTrialDescriptor = 3;
constexpr std::size_t kLongestLine = 16 << 20;
using ReadBuffer = std::array<char, 1 << 16>;

}  // namespace

RankProcess::RankProcess(EventLoop& loop, Options options,
                         std::function<void(const std::string&)> on_line,
                         std::function<void(ExitStatus)> on_exit)
    : loop_(loop), mailbox_(loop), on_line_(std::move(on_line)) {
  auto [our_socket, their_socket] = make_socket_pair();
  auto [our_output, their_output] = make_pipe();
  socket_ = std::move(our_socket);
  output_ = std::move(our_output);
  ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);

  options.environment["RUNG_TRIAL_FD"] = std::to_string(kTrialDescriptor);
  options.command.insert(
      options.command.begin(),
      {sibling_program("rung-guard"), std::to_string(::getpid()), joined(options.cpus, ",")});
  ProcessOptions guard{.command = options.command,
                       .folder = options.workdir,
                       .environment = options.environment,
                       .descriptors = {{STDOUT_FILENO, their_output.get()},
                                       {STDERR_FILENO, their_output.get()},
                                       {kTrialDescriptor, their_socket.get()}},
                       .own_session = true};
  if (options.mps_lease >= 0) guard.descriptors[kMpsLeaseDescriptor] = options.mps_lease;
  process_.emplace(guard);
  process_->on_exit([this, on_exit = std::move(on_exit)](ExitStatus status) {
    mailbox_.post([this, on_exit, status] {
      process_.reset();
      read_socket();
      hang_up();
      on_exit(status);
    });
  });
  watch_socket();
  loop_.watch(output_.get(), POLLIN, [this] { read_output(); });
}

RankProcess::~RankProcess() {
  hang_up();
  loop_.unwatch(output_.get());
  kill();
  if (process_) process_->wait();  // For the guard to do its work.
}

void RankProcess::send(std::string_view line) {
  outgoing_.append(line).push_back('\n');
  write_socket();
}

void RankProcess::hang_up() {
  loop_.unwatch(socket_.get());
  socket_.close();
}

void RankProcess::kill() {
  if (!process_) return;
  // Each would have the guard ask MPS again.
  if (!std::exchange(was_killed_, true)) process_->signal(kGuardStopSignal);
  process_->signal(SIGCONT);
}

RankLog& RankProcess::log() {
  // Bounded, because the rank's other threads may never stop printing.
  for (int reads = 0; reads < 32 && read_output(); ++reads) continue;
  return log_;
}

void RankProcess::watch_socket() {
  loop_.watch(socket_.get(), outgoing_.empty() ? POLLIN : POLLIN | POLLOUT, [this] {
    write_socket();
    read_socket();
  });
}

void RankProcess::write_socket() {
  if (!socket_ || outgoing_.empty()) return;
  const ssize_t sent =
      ::send(socket_.get(), outgoing_.data(), outgoing_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0 || errno != EAGAIN) outgoing_.erase(0, sent < 0 ? outgoing_.size() : sent);
  watch_socket();
}

void RankProcess::read_socket() {
  ReadBuffer buffer;
  while (socket_) {
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return hang_up();
    std::string_view rest(buffer.data(), count);
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      on_line_(std::exchange(incoming_, {}).append(rest.substr(0, end)));
      rest.remove_prefix(end + 1);
    }
    incoming_ += rest;
    if (incoming_.size() > kLongestLine) {
      hang_up();
      on_line_(R"({"type": "failed", "error": "a message to rung is past the limit of 16 MiB"})");
    }
  }
}

bool RankProcess::read_output() {
  if (!output_) return false;
  ReadBuffer buffer;
  const ssize_t count = ::read(output_.get(), buffer.data(), buffer.size());
  if (count > 0) {
    log_.append({buffer.data(), static_cast<std::size_t>(count)});
  } else if (count == 0) {
    loop_.unwatch(output_.get());
    output_.close();
  }
  return count > 0;
}

}  // namespace rung
