#pragma once

#include "storage/catalog/status.h"

namespace rung {

// A trial that holds a slot, and has been silent for far longer than its epochs took.
struct SlowTrial {
  TrialId trial = 0;
  std::optional<int> epoch;  // The one in training; none once its loop has ended.
  double seconds = 0;
  double usual_seconds = 0;
};

// None unless the sweep is running.
std::vector<SlowTrial> find_slow_trials(const Catalog& catalog, const SweepStatus& status);

// "trial 7 is slow: ...".
std::string describe(const SlowTrial& slow, const Cadence& cadence);

}  // namespace rung
