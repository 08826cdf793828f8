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

// The GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them. In a Slurm job that
// variable is the allocation, so without it there are none. Runs nvidia-smi, if there is one.
std::vector<std::string> visible_gpus();

}  // namespace rung
