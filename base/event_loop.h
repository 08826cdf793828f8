#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace rung {

// Runs callbacks on one thread. Only `post` and `wake` may be called from others.
class EventLoop {
 public:
  using Task = std::function<void()>;

  EventLoop();

  void post(Task task);
  // Ends the current wait. Safe in a signal handler.
  void wake() const;

  // Calls `task` whenever `fd` is ready for `events` (POLLIN, POLLOUT) or closed, replacing any
  // earlier watch of it. The call may be spurious, so `fd` should not block.
  void watch(int fd, short events, Task task);
  void unwatch(int fd) { watches_.erase(fd); }

  // Waits until something is ready or `seconds` have passed, then runs all that is.
  void run_once(double seconds);

 private:
  struct Watch {
    short events;
    Task task;
  };

  Descriptor wakeup_;
  std::map<int, Watch> watches_;
  std::mutex mutex_;
  std::vector<Task> posted_;
};

// Lets other threads post tasks on behalf of an object that may be gone by the time they would run.
class Mailbox {
 public:
  explicit Mailbox(EventLoop& loop) : loop_(&loop) {}

  // Thread-safe. The task is dropped if the mailbox is destroyed first.
  void post(EventLoop::Task task) const {
    loop_->post([alive = std::weak_ptr(alive_), task = std::move(task)] {
      if (!alive.expired()) task();
    });
  }

 private:
  EventLoop* loop_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// Counts SIGINT, SIGTERM and SIGHUP, and wakes a loop for them, while it lives. A SIGINT after
// the first signal ends the process at once with status 130. At most one may exist.
class StopSignals {
 public:
  explicit StopSignals(const EventLoop& loop);
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  bool received() const;
};

}  // namespace rung
