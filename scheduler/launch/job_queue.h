#pragma once

#include <string>
#include <vector>

#include "storage/catalog/records.h"

namespace rung {

// A job as a cluster's queue shows it.
struct QueuedJob {
  enum class Phase {
    kWaiting,
    kRunning,
    kEnding,     // How it ended is not known yet.
    kSuspended,  // The rest are over as far as a sweep goes, though this one still holds its place.
    kTakenAway,  // Preempted, cancelled or out of time.
    kDied,
  };

  JobRecord record;
  Phase phase = Phase::kWaiting;
  bool lingers = false;  // It is over, and stays in the queue until it is cancelled.
};

// One sweep's jobs on a cluster, each of which runs one `rung worker`. Calls block for as long as
// the cluster takes, and throw Error with its message. For one thread at a time.
class JobQueue {
 public:
  virtual ~JobQueue() = default;

  // For messages, as in "Slurm".
  virtual std::string_view system() const = 0;

  // Returns the job's id, which its worker must give as --job.
  virtual std::string submit() = 0;
  // With those that have ended lately.
  virtual std::vector<QueuedJob> list() = 0;
  virtual void cancel(const std::vector<std::string>& jobs) = 0;
  // Ends whatever a killed scheduler of this sweep left behind.
  virtual void cancel_inherited() = 0;
  // Ends every job. If it throws, the message says how to do that by hand.
  virtual void close() = 0;

  // What is known of why a job ended before its worker joined, as a continuation of a sentence.
  // Thread-safe, and does not ask the cluster.
  virtual std::string explain_failed_start(const JobRecord& job) const = 0;
};

}  // namespace rung
