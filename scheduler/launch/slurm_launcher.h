#pragma once

#include "base/background_thread.h"
#include "scheduler/launch/slurm_options.h"
#include "scheduler/launch/slurm_queue.h"

namespace rung {

// Keeps workers coming from Slurm, one to a job. Slurm's commands run one at a time, on a thread of
// their own; only destruction waits for them.
class SlurmLauncher : public Launcher {
 public:
  SlurmLauncher(LaunchSite site, SlurmOptions options);
  ~SlurmLauncher() override;

  void supply(const Demand& demand) override;
  std::vector<JobRecord> jobs() const override { return pool_.jobs(); }

 private:
  // Runs `command` off the loop's thread. Then what it returns, or else `on_error`, runs on it.
  void ask_slurm(std::function<EventLoop::Task()> command,
                 std::function<void(const std::string&)> on_error);
  void submit(int jobs);
  void cancel(std::vector<std::string> jobs);
  void poll();
  void poll_soon();
  void on_queue(const std::vector<QueuedJob>& queue);
  // Says nothing that it has just said.
  void complain(const std::string& text);

  LaunchSite site_;
  const SlurmOptions options_;
  const bool inherited_jobs_;  // Found before `queue_` makes its own claim.
  const SlurmQueue queue_;
  JobPool pool_;
  bool asking_ = false;
  double poll_interval_ = 0;
  double next_poll_ = 0;
  std::string last_complaint_;
  Mailbox mailbox_;
  std::optional<BackgroundThread> slurm_thread_{std::in_place};
};

// Ends whatever jobs the site's folder has in Slurm's queue, or tells the user how to.
void cancel_slurm_jobs(const LaunchSite& site);

// The batch script of one worker.
std::string worker_script(const Path& program, const Endpoint& address, const Path& folder,
                          int cpus);

}  // namespace rung
