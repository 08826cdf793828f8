#pragma once

#include "scheduler/launch/job_pool.h"

namespace rung {

// One sweep's jobs in Slurm's queue, known by a random name that they share. The name is on disk
// before the first job exists, so no crash can leave a job that a later run would not find.
//
// The commands block for as long as Slurm takes, and throw Error with its message.
class SlurmQueue {
 public:
  // The jobs that an earlier run in this folder may have left. A folder that was moved keeps its
  // jobs; one that was copied leaves them to the original.
  static std::optional<SlurmQueue> find(const SweepFolder& folder);
  // Those, or else a new name.
  static SlurmQueue claim(const SweepFolder& folder);

  const std::string& name() const { return name_; }
  Path output_of(const std::string& job) const { return outputs() / (job + ".out"); }

  // Returns the job's id.
  std::string submit(const std::vector<std::string>& arguments, const std::string& script) const;
  // With those that have ended lately.
  std::vector<QueuedJob> list() const;
  void cancel(const std::vector<std::string>& jobs) const;
  void cancel_all() const;
  // Cancels all, gives them a moment to leave the queue, and takes the name off the disk.
  void close() const;

 private:
  SlurmQueue(SweepFolder folder, std::string name)
      : folder_(std::move(folder)), name_(std::move(name)) {}

  Path outputs() const { return folder_.root() / "slurm"; }
  std::string run_on_ours(const std::string& program,
                          const std::vector<std::string>& arguments) const;

  SweepFolder folder_;
  std::string name_;
};

// Lines of "id|STATE|reason".
std::vector<QueuedJob> parse_squeue(const std::string& output);

}  // namespace rung
