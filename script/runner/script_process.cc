#include "script/runner/script_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <thread>

#include "base/errors.h"
#include "script/python_site.h"
#include "worker/mps/control.h"

namespace rung {
namespace {

constexpr double kSecondsToLeave = 5;
constexpr double kLongestWaitForAStop = 0.05;
constexpr double kSecondsBetweenNudges = 0.5;
constexpr int kPipeBytes = 1 << 20;

// Has the kernel signal a process group whenever the pipe's other end is written to or closed.
void signal_on_activity(const Descriptor& end, pid_t group, int signal) {
  ::fcntl(end.get(), F_SETOWN, -group);
  ::fcntl(end.get(), F_SETSIG, signal);
  ::fcntl(end.get(), F_SETFL, O_NONBLOCK | O_ASYNC);
}

}  // namespace

ScriptProcess::ScriptProcess(ProcessOptions options, ForkServer* forks, bool in_step)
    : in_step_(in_step) {
  for (const pid_t child : children_of(::getpid())) bystanders_.insert(child);
  auto [ours, theirs] = make_pipe();
  output_ = std::move(ours);
  lifeline_ = make_pipe();
  options.environment["RUNG_WITNESS_OUTPUT"] =
      fmt::format("/proc/{}/fd/{}", ::getpid(), output_.get());
  // A full pipe holds the program's first write back until we know whom the kernel is to stop.
  std::string filler(::fcntl(output_.get(), F_SETPIPE_SZ, 1), '\0');
  write_all(theirs, filler, "a pipe");

  if (const auto forked = forks != nullptr ? forks->fork(options, theirs) : std::nullopt) {
    forks_ = forks;
    id_ = *forked;
    loop_.watch(forks_->descriptor(), POLLIN, [] {});
  } else {
    // C's standard output would hold lines back from a pipe.
    if (!is_python(options.command[0]) && find_program("stdbuf", ".") &&
        find_program(options.command[0], options.folder)) {
      options.command.insert(options.command.begin(), {"stdbuf", "-oL"});
    }
    options.descriptors = {{STDOUT_FILENO, theirs.get()}, {STDERR_FILENO, theirs.get()}};
    options.own_session = true;
    id_ = process_.emplace(options).id();
    process_->on_exit(
        [this](ExitStatus status) { loop_.post([this, status] { status_ = status; }); });
  }
  // However this process ends, one of these closes before the other, and the program dies too.
  for (const Descriptor& end : lifeline_) signal_on_activity(end, id_, SIGKILL);
  ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  if (in_step_) signal_on_activity(output_, id_, SIGSTOP);
  ::fcntl(output_.get(), F_SETPIPE_SZ, kPipeBytes);
  std::ignore = ::read(output_.get(), filler.data(), filler.size());
  loop_.watch(output_.get(), POLLIN, [] {});
}

ScriptProcess::~ScriptProcess() {
  leave_mps();
  signal_all(SIGKILL);
  if (forks_ != nullptr && !status_) forks_->take_exit_status();
  process_.reset();
  // Orphans come to us, so killing new children until there are none kills every descendant.
  for (bool any = true; std::exchange(any, false);) {
    for (const pid_t child : children_of(::getpid())) {
      if (bystanders_.contains(child)) continue;
      ::kill(child, SIGKILL);
      any = ::waitpid(child, nullptr, 0) > 0 || any;
    }
  }
}

void ScriptProcess::leave_mps() {
  if (!is_under_mps()) return;
  std::vector<pid_t> processes = status_ ? std::vector<pid_t>() : family_of(id_);
  for (const pid_t child : children_of(::getpid())) {
    if (child != id_ && !bystanders_.contains(child))
      std::ranges::copy(family_of(child), std::back_inserter(processes));
  }
  ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);  // Its output no longer stops it.
  release_from_mps(processes);
}

void ScriptProcess::signal_all(int number) const { ::kill(-id_, number); }

bool ScriptProcess::is_stopped() const {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", id_)), status, '\0');
  const std::size_t name_end = status.rfind(") ");
  return name_end == std::string::npos ||
         std::string_view("TtZX").find(status[name_end + 2]) != std::string_view::npos;
}

// A signal to go on that came before the stop would be lost.
void ScriptProcess::await_stop() const {
  const double deadline = monotonic_seconds() + kLongestWaitForAStop;
  while (!is_stopped() && monotonic_seconds() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(20));
}

std::string ScriptProcess::read_output() {
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (bytes.size() < kPipeBytes) {
    const ssize_t count = ::read(output_.get(), block.data(), block.size());
    if (count == 0) loop_.unwatch(output_.get());
    if (count <= 0) break;
    bytes.append(block.data(), count);
  }
  std::fwrite(bytes.data(), 1, bytes.size(), stdout);
  std::fflush(stdout);
  return bytes;
}

std::string ScriptProcess::wait(double seconds, const std::vector<int>& also_watch) {
  for (const int descriptor : also_watch) loop_.watch(descriptor, POLLIN, [] {});
  if (!status_ && !(forks_ != nullptr && forks_->has_exit_status())) loop_.run_once(seconds);
  for (const int descriptor : also_watch) loop_.unwatch(descriptor);
  if (forks_ != nullptr && !status_ && forks_->has_exit_status()) {
    loop_.unwatch(forks_->descriptor());
    status_ = forks_->take_exit_status();
  }
  if (!in_step_ || status_) return read_output();
  pollfd pending{.fd = output_.get(), .events = POLLIN};
  ::poll(&pending, 1, 0);
  // Closing its output stops it too; and one of several processes may be stopped just after the
  // rest went on.
  const bool nudge =
      (pending.revents & POLLHUP) != 0 || monotonic_seconds() - last_nudge_ > kSecondsBetweenNudges;
  if ((pending.revents & POLLIN) == 0) return nudge ? freeze() : "";
  await_stop();
  frozen_ = true;
  return read_output();
}

std::string ScriptProcess::freeze() {
  if (!in_step_ || status_ || frozen_) return "";
  signal_all(SIGSTOP);
  await_stop();
  frozen_ = true;
  return read_output();
}

void ScriptProcess::proceed() {
  if (!std::exchange(frozen_, false)) return;
  last_nudge_ = monotonic_seconds();
  signal_all(SIGCONT);
}

std::set<Path> ScriptProcess::open_files() const {
  std::set<Path> files;
  for (const pid_t id : status_ ? std::vector<pid_t>() : family_of(id_)) {
    std::error_code gone, closed;
    for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", id), gone), end;
         !gone && entry != end; entry.increment(gone)) {
      struct stat link{};  // Its mode is the descriptor's.
      if (::lstat(entry->path().c_str(), &link) != 0 || (link.st_mode & S_IWUSR) == 0) continue;
      files.insert(std::filesystem::read_symlink(*entry, closed));
    }
  }
  return files;
}

void ScriptProcess::terminate(const std::function<void()>& once_asked) {
  in_step_ = frozen_ = false;
  ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  leave_mps();
  signal_all(SIGTERM);
  signal_all(SIGCONT);
  once_asked();
  const double deadline = monotonic_seconds() + kSecondsToLeave;
  while (!status_ && monotonic_seconds() < deadline) wait(deadline - monotonic_seconds());
  signal_all(SIGKILL);
  while (!status_) wait(1);
}

}  // namespace rung
