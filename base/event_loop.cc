#include "base/event_loop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <csignal>

namespace rung {
namespace {

constexpr std::array kStopSignals = {SIGINT, SIGTERM, SIGHUP};
std::array<struct sigaction, kStopSignals.size()> earlier_actions;
std::atomic<const EventLoop*> signalled_loop = nullptr;
std::atomic<int> stop_signals = 0;

void on_stop_signal(int signal) {
  // Only a person is impatient: `timeout` and others send one SIGTERM twice.
  if (++stop_signals > 1 && signal == SIGINT) ::_exit(130);
  if (const EventLoop* loop = signalled_loop) loop->wake();  // NOLINT(bugprone-signal-handler)
}

}  // namespace

EventLoop::EventLoop() : wakeup_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wakeup_) throw_file_error("create", "an event descriptor", errno);
}

void EventLoop::post(Task task) {
  std::unique_lock lock(mutex_);
  posted_.push_back(std::move(task));
  const bool first = posted_.size() == 1;
  lock.unlock();
  if (first) wake();
}

void EventLoop::wake() const { ::eventfd_write(wakeup_.get(), 1); }

void EventLoop::watch(int fd, short events, Task task) { watches_[fd] = {events, std::move(task)}; }

void EventLoop::run_once(double seconds) {
  std::vector<pollfd> fds = {{wakeup_.get(), POLLIN, 0}};
  for (const auto& [fd, watch] : watches_) fds.push_back({fd, watch.events, 0});
  ::poll(fds.data(), fds.size(), static_cast<int>(std::ceil(std::clamp(seconds, 0., 60.) * 1000)));
  for (const pollfd& ready : fds) {
    const auto watch = watches_.find(ready.fd);
    if (ready.revents == 0 || watch == watches_.end()) continue;
    const Task task = watch->second.task;  // A copy, because the task may unwatch itself.
    task();
  }
  eventfd_t ignored = 0;
  ::eventfd_read(wakeup_.get(), &ignored);
  std::vector<Task> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(posted_);
  }
  for (const Task& task : tasks) task();
}

StopSignals::StopSignals(const EventLoop& loop) {
  signalled_loop = &loop;
  stop_signals = 0;
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    ::sigaction(kStopSignals[i], nullptr, &earlier_actions[i]);
    const bool nohup = kStopSignals[i] == SIGHUP && earlier_actions[i].sa_handler == SIG_IGN;
    if (!nohup) ::sigaction(kStopSignals[i], &action, nullptr);
  }
}

StopSignals::~StopSignals() {
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    ::sigaction(kStopSignals[i], &earlier_actions[i], nullptr);
  }
  signalled_loop = nullptr;
}

bool StopSignals::received() const { return stop_signals > 0; }

}  // namespace rung
