#pragma once

#include "base/background_thread.h"
#include "scheduler/launch/job_pool.h"

namespace rung {

// Keeps workers coming from a cluster's queue, one to a job. The queue is asked one thing at a
// time, on a thread of its own; only destruction waits for it.
class QueueLauncher : public Launcher {
 public:
  QueueLauncher(LaunchSite site, std::unique_ptr<JobQueue> queue, JobPool::Options pool);
  ~QueueLauncher() override;

  void supply(const Demand& demand) override;
  std::vector<JobRecord> jobs() const override { return pool_.jobs(); }

 private:
  // Runs `command` off the loop's thread. Then what it returns, or else `on_error`, runs on it.
  void ask_queue(std::function<EventLoop::Task()> command,
                 std::function<void(const std::string&)> on_error);
  void submit(int jobs);
  void cancel(std::vector<std::string> jobs);
  void poll();
  void poll_soon();
  void on_queue(const std::vector<QueuedJob>& queue);
  // Says nothing that it has just said.
  void complain(const std::string& text);

  LaunchSite site_;
  std::unique_ptr<JobQueue> queue_;
  JobPool pool_;
  bool asking_ = false;
  double poll_interval_ = 0;
  double next_poll_ = 0;
  std::string last_complaint_;
  Mailbox mailbox_;
  std::optional<BackgroundThread> queue_thread_{std::in_place};
};

}  // namespace rung
