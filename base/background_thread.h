#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace rung {

// Runs tasks, which must not throw, one at a time in the order posted. Thread-safe.
class BackgroundThread {
 public:
  BackgroundThread();
  // Waits for every task posted.
  ~BackgroundThread();

  void post(std::function<void()> task);

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace rung
