#pragma once

#include <functional>
#include <set>

#include "storage/catalog/catalog.h"
#include "storage/checkpoints/checkpoint_store.h"

// What a sweep's folder should hold. Nothing here changes anything.

namespace rung {

// Those of `holders`, the trials that have checkpoints, which are not among the best `keep`, win no
// objective, are off the Pareto front and are not `needed`. With repeats, `keep` counts
// configurations.
std::vector<TrialId> surplus_trials(const Catalog& catalog, const std::set<TrialId>& holders,
                                    std::int64_t keep, const std::function<bool(TrialId)>& needed);

// What the catalog has of one trial's checkpoints.
struct Holdings {
  std::vector<CheckpointRecord> checkpoints;
  std::map<int, int> last_reports;  // As Catalog::last_reports.
};

Holdings holdings_of(const Catalog& catalog, TrialId trial);

// What that trial's folder should hold.
TrialContents contents_of(const TrialRecord& trial, const Holdings& holdings, const Ranker& ranker);

// Lines for the user.
std::vector<std::string> describe(const Cleanup& cleanup);

}  // namespace rung
