#pragma once

#include <map>

#include "scheduler/launch/job_queue.h"
#include "scheduler/launch/launcher.h"

namespace rung {

// Decides which jobs to ask a cluster for, and which to give back. Pure; times are monotonic
// seconds.
class JobPool {
 public:
  struct Options {
    int most_jobs = 1;
    int seats_per_job = 1;
    double idle_timeout = 60;
  };

  struct Orders {
    int submit = 0;  // Until `on_submitted` is told of them, they are ordered again.
    std::vector<std::string> release;
  };

  struct Ending {
    JobRecord job;
    Cause cause = Cause::kWorkerLost;
    bool joined = false;
  };

  static constexpr int kMostSetbacks = 3;
  static constexpr double kSecondsToHoldOff = 30;
  static constexpr double kSecondsUntilMissed = 60;

  explicit JobPool(Options options) : options_(options) {}

  // Throws Error, with the last setback's description, once there is no hope of a worker.
  Orders plan(const Demand& demand, double now);
  std::vector<std::string> take_cancellations() { return std::exchange(unwanted_, {}); }

  void on_submitted(const std::string& job, double now);
  // A sweep that has never had a job accepted gives up at once.
  void on_rejected(const std::string& description, double now);
  // Jobs ended before their workers joined.
  void on_failed_start(const std::string& description, double now);
  // `queue` has all of this sweep's jobs. Any that the pool does not hold is to be cancelled.
  std::vector<Ending> on_queue(const std::vector<QueuedJob>& queue, double now);

  // True if `plan` may be about to throw.
  bool is_hopeless() const;
  // Oldest first.
  std::vector<JobRecord> jobs() const;

 private:
  struct Job {
    QueuedJob queued;
    bool joined = false;
    double listed = 0;  // When the queue last showed it.
    double needed = 0;  // When it last had, or could soon have, work.
  };

  void note_joins_and_departures(const Demand& demand, double now);
  void withdraw_surplus(std::int64_t jobs_wanted, double now);

  Options options_;
  std::map<std::string, Job> jobs_;
  std::vector<std::string> unwanted_;
  bool ever_accepted_ = false;
  int setbacks_ = 0;  // Since a worker last joined.
  std::string last_setback_;
  double held_until_ = 0;
};

}  // namespace rung
