#pragma once

#include "storage/catalog/catalog.h"

namespace rung {

// A sweep at a glance. Cheap even for a very large one.
struct SweepStatus {
  // A scheduler holds the sweep. If not, whatever the catalog has as running was killed, and is
  // shown here as interrupted, its trials as paused or pending.
  bool live = false;
  SweepProgress progress;
  double now = 0;  // Or the time of its last commit, if it is not live. Never earlier than that.
  std::map<TrialState, std::int64_t> trials;
  std::map<int, std::int64_t> rung_counts;  // Results by epoch.
  std::vector<JobRecord> jobs;
  std::vector<DeviceRecord> devices;
};

SweepStatus read_status(const Catalog& catalog, const SweepFolder& folder);

// The trial's state, allowing for a scheduler that was killed.
TrialState present_state(const TrialRecord& trial, bool live);

}  // namespace rung
