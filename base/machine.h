#pragma once

#include <string>
#include <vector>

namespace rung {

std::string host_name();

// The CPUs that this process may run on.
std::vector<int> allowed_cpus();

// How many CPUs' worth of work this process can do: those allowed, less any cgroup quota, and no
// more than a Slurm job was given.
int usable_cpus();

struct VisibleGpus {
  std::vector<std::string> names;  // As CUDA_VISIBLE_DEVICES takes them.
  std::string fault;               // What nvidia-smi said, if it failed.
};

// The GPUs that this process may use. In a Slurm job CUDA_VISIBLE_DEVICES is the allocation, so
// without it there are none. Runs nvidia-smi, if there is one.
VisibleGpus visible_gpus();

// The most descriptors that a scheduler or a worker holds, with so many ranks on its host.
inline int open_files_for(int ranks) { return 48 + 6 * ranks; }
// Raises the limit on open files to `count` if it is lower. Throws Error if that is not allowed.
void require_open_files(int count);

}  // namespace rung
