#pragma once

#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/status.h"

namespace rung {

struct Forecast {
  double done = 0;     // The share of the sweep's epochs that is behind it.
  double elapsed = 0;  // Seconds of the latest run or resume.
  // Absent unless the sweep is running and has trained an epoch since it began.
  std::optional<double> seconds_left;
};

// Assumes that the policy will pass as many trials as it expects to, and that the pace so far will
// hold.
Forecast forecast(const Catalog& catalog, const SweepSpec& spec, const SweepStatus& status);

// Those worth showing: of an open-ended sweep's, only the ones that trials have reached. Never
// empty.
std::vector<int> milestones_shown(const SweepSpec& spec, const SweepStatus& status);

// How many results the milestone at `epoch` has.
std::int64_t results_at(const SweepStatus& status, int epoch);

}  // namespace rung
