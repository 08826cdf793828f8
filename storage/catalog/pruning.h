#pragma once

#include <functional>
#include <set>

#include "storage/catalog/catalog.h"
#include "storage/checkpoints/checkpoint_store.h"

// What a sweep's folder should hold. Nothing here changes anything.

namespace rung {

// Those of `holders`, the trials that have checkpoints, which are not among the best `keep`, win no
// objective and are not `needed`.
std::vector<TrialId> surplus_trials(const Catalog& catalog, const std::set<TrialId>& holders,
                                    std::int64_t keep, const std::function<bool(TrialId)>& needed);

// What the folder of a trial with these checkpoints should hold.
TrialContents contents_of(const TrialRecord& trial,
                          const std::vector<CheckpointRecord>& checkpoints,
                          const SweepObjective& objective);

}  // namespace rung
