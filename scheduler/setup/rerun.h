#pragma once

#include "scheduler/setup/new_sweep.h"

namespace rung {

struct RerunOptions {
  // Rounded up to a multiple of the folds. By default the sweep's own repeats, or else 5.
  std::optional<std::int64_t> seeds;
  std::int64_t top = 1;
  std::optional<Path> workdir;
  // Train the built-in trainer's winners on the validation and test rows too; by default once each.
  bool all_data = false;
  std::vector<TrialId> trials;  // In place of the `top`.
  std::vector<std::string> overrides;
};

// A new sweep that trains an older one's winners again, in full and with fresh seeds. The best of
// many trials was partly lucky, so only fresh seeds measure it fairly.
struct Rerun {
  struct Winner {
    TrialId trial = 0;
    // The metric in the older sweep, on the folds that the new one has; absent if it lacks one.
    std::optional<double> value;
  };

  std::vector<Winner> winners;  // By the new sweep's configuration, so any baseline first.
  std::string metric;           // The older sweep's.
  NewSweep::Options sweep;
  std::vector<std::string> notes;
};

// Changes nothing. Throws InputError if the sweep cannot be rerun.
Rerun plan_rerun(const SweepFolder& folder, const RerunOptions& options);

}  // namespace rung
