#pragma once

#include "scheduler/setup/new_sweep.h"

namespace rung::cli {

// `rung check --run` and `rung tune --check`: trains one trial for a few epochs, prints which
// values counted as epochs and which files go with each, and returns the exit status. Leaves
// nothing on disk.
int show_trial_run(const NewSweep& sweep, std::optional<int> epochs, const WorkerSupply& workers);

}  // namespace rung::cli
