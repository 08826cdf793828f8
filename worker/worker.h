#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "base/files.h"
#include "base/network.h"
#include "proto/invitation.h"

namespace rung {

struct WorkerOptions {
  Endpoint address;
  Path folder;              // The sweep's, as this host sees it. Of no account with an invitation.
  std::optional<int> cpus;  // By default, all that this process can use.
  std::string job;          // The launcher's name for this worker, if a launcher started it.
  // It is the scheduler's own child: it shares the terminal, and dies with the scheduler.
  bool is_child = false;

  // With one, the worker streams its files, and outlasts its scheduler. The rest are only for that.
  std::optional<Invitation> invitation;
  Path scratch;              // Where it makes a folder for all that it writes.
  std::optional<Path> data;  // What stands for the sweep file's folder on this host.
  double wait = INFINITY;    // The seconds for which it tries to reach a scheduler.
};

enum class WorkerExit { kDismissed, kSignalled };

// Offers this host's CPUs and GPUs to a scheduler and runs what it is given, until it is dismissed
// or signalled. Throws InputError if this host does not see the running sweep's folder, and Error
// if it is refused, lacks the sweep's code or data, or cannot reach the scheduler. No process that
// it started outlives the call.
WorkerExit run_worker(const WorkerOptions& options);

}  // namespace rung
