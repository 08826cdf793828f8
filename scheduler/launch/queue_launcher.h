#pragma once

#include "base/background_thread.h"
#include "scheduler/launch/job_pool.h"

namespace rung {

// Keeps workers coming from a cluster's queue, one to a job. The queue is asked one thing at a
// time, on a thread of its own; only destruction waits for it.
class QueueLauncher : public Launcher {
 public:
  struct Options {
    JobPool::Options pool;
    // Clusters' manuals ask for few calls. Workers announce their own coming and going, so the
    // queue matters only for the reasons of waiting jobs, and for those that die.
    double longest_poll = 10;
    // How many of the latest jobs to die or be refused `jobs` goes on listing, where the cluster
    // keeps no record that the user could look them up in.
    std::size_t setbacks_listed = 0;
  };

  QueueLauncher(LaunchSite site, std::unique_ptr<JobQueue> queue, Options options);
  ~QueueLauncher() override;

  void supply(const Demand& demand) override;
  std::vector<JobRecord> jobs() const override;

 private:
  // Runs `command` off the loop's thread. Then what it returns, or else `on_error`, runs on it.
  void ask_queue(std::function<EventLoop::Task()> command,
                 std::function<void(const std::string&)> on_error);
  void submit(int jobs);
  void cancel(std::vector<std::string> jobs);
  void poll();
  void poll_soon();
  void on_queue(const std::vector<QueuedJob>& queue);
  void list_setback(JobRecord job);
  // Says nothing that it has just said.
  void complain(const std::string& text);

  LaunchSite site_;
  std::unique_ptr<JobQueue> queue_;
  Options options_;
  JobPool pool_;
  std::vector<JobRecord> setbacks_;
  bool asking_ = false;
  double poll_interval_ = 0;
  double next_poll_ = 0;
  std::string last_complaint_;
  Mailbox mailbox_;
  std::optional<BackgroundThread> queue_thread_{std::in_place};
};

}  // namespace rung
