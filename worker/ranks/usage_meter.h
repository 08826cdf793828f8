#pragma once

#include <map>

#include "base/gpus.h"
#include "proto/scheduler.pb.h"

namespace rung {

// Measures the memory that a worker's groups hold, and what is left. For one thread.
class UsageMeter {
 public:
  struct Rank {
    pid_t guard = 0;  // Only its descendants count, since it holds next to nothing.
    std::vector<int> gpus;
  };

  struct Subject {
    std::uint64_t group = 0;
    int attempts = 0;
    bool is_busy = false;
    std::vector<Rank> ranks;  // Those that are running.
  };

  UsageMeter(std::vector<Gpu> gpus, int cpus);

  // As the GPUs were when they were found, with no group.
  v1::Usage at_start() const;
  // Takes some tens of milliseconds if there are GPUs. It leaves out their MPS.
  v1::Usage measure(const std::vector<Subject>& subjects);

 private:
  using Families = std::vector<std::vector<pid_t>>;  // By rank.

  void measure_host(const Families& families, bool thoroughly, v1::Usage::OfGroup& group);
  void assign_unexplained(const std::vector<Subject>& subjects, v1::Usage& usage);

  std::vector<Gpu> gpus_;
  int cpus_;
  GpuUse use_;  // The latest that nvidia-smi gave.
  bool knows_our_processes_ = false;
  std::vector<std::int64_t> free_when_idle_;
  double thorough_due_ = 0;
  // What each group and attempt held besides its ranks' largest processes, the last time that
  // shared pages were told apart.
  std::map<std::pair<std::uint64_t, int>, std::int64_t> of_the_rest_;
};

// Quickly: the host memory of each rank's largest process. With `reset_peaks`, later peaks are only
// of what comes after this call.
v1::Usage::OfGroup measure_quickly(const UsageMeter::Subject& subject, bool reset_peaks);

}  // namespace rung
