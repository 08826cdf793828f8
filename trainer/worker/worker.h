#pragma once

#include <optional>
#include <string>

#include "base/files.h"

namespace rung {

struct WorkerOptions {
  std::string address;
  Path folder;              // The sweep's, as this host sees it.
  std::optional<int> cpus;  // By default, all that this process can use.
  std::string job;          // The launcher's name for this worker, if a launcher started it.
};

// Offers this host's CPUs and GPUs to a scheduler and runs what it is given, until it is dismissed
// or signalled. Throws Error if it is refused, or cannot reach the scheduler for as long as the
// scheduler would wait for it. No process that it started outlives the call.
void run_worker(const WorkerOptions& options);

}  // namespace rung
