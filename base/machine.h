#pragma once

#include <string>
#include <vector>

namespace rung {

std::string host_name();

// The CPUs that this process may run on.
std::vector<int> allowed_cpus();

// How many CPUs' worth of work this process can do: those allowed, less any cgroup quota.
int usable_cpus();

// The GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them.
std::vector<std::string> visible_gpus();

}  // namespace rung
