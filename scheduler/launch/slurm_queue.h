#pragma once

#include "base/network.h"
#include "scheduler/launch/job_queue.h"

namespace rung {

// One sweep's jobs in Slurm's queue, known by the name of their JobClaim.
class SlurmQueue : public JobQueue {
 public:
  struct Submission {
    std::vector<std::string> arguments;  // For sbatch.
    std::string script;
  };

  // The jobs that an earlier run in this folder may have left.
  static std::optional<SlurmQueue> find(const SweepFolder& folder);
  // Those, or else a new name.
  static SlurmQueue claim(const SweepFolder& folder, Submission submission = {});

  const std::string& name() const { return name_; }

  std::string_view system() const override { return "Slurm"; }
  std::string submit() override;
  std::vector<QueuedJob> list() override;
  void cancel(const std::vector<std::string>& jobs) override;
  void cancel_inherited() override;
  // Also gives the jobs a moment to leave the queue, and takes the name off the disk.
  void close() override;
  std::string explain_failed_start(const JobRecord& job) const override;

 private:
  SlurmQueue(SweepFolder folder, std::string name)
      : folder_(std::move(folder)), name_(std::move(name)) {}

  Path outputs() const { return folder_.root() / "slurm"; }
  std::string run_on_ours(const std::string& program,
                          const std::vector<std::string>& arguments) const;

  SweepFolder folder_;
  std::string name_;
  bool inherited_ = false;
  Submission submission_;
};

// The batch script of one worker.
std::string worker_script(const Path& program, const Endpoint& address, const Path& folder,
                          int cpus);

// Lines of "id|STATE|reason".
std::vector<QueuedJob> parse_squeue(const std::string& output);

}  // namespace rung
