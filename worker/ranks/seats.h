#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/gpus.h"
#include "proto/scheduler.pb.h"
#include "worker/mps/daemons.h"

namespace rung {

// What a group's ranks on this host are given, in the terms that a process is started with.
struct Seats {
  struct Rank {
    std::vector<int> cpus;  // To pin it to; empty if it may run on any.
    std::vector<int> gpus;  // By their place in the worker's list.
    std::string device;     // "cpu", or its first GPU among the group's, as in "cuda:1".
  };

  std::vector<Rank> ranks;
  std::map<std::string, std::string> environment;
  int mps_lease = -1;
};

struct HostDevices {
  std::vector<int> cpus;  // Empty if ranks are not to be pinned.
  int cpus_per_rank = 1;
  const VisibleGpus& visible;
  const MpsDaemons& mps;
};

// Follows the scheduler's choice. A rank with a GPU is not pinned, since its data loaders need more
// CPUs than it does.
Seats seats_of(const v1::OpenGroup& layout, const HostDevices& devices);

}  // namespace rung
