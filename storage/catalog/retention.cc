#include "storage/catalog/retention.h"

#include <algorithm>
#include <climits>

namespace rung {

const CheckpointRecord* best_checkpoint(const std::vector<CheckpointRecord>& checkpoints,
                                        const SweepObjective& objective) {
  const CheckpointRecord* best = nullptr;
  for (const CheckpointRecord& checkpoint : checkpoints) {
    const auto loss = objective.loss(checkpoint.metrics);
    if (loss && (best == nullptr || loss < objective.loss(best->metrics))) best = &checkpoint;
  }
  return best;
}

std::vector<CheckpointId> surplus_checkpoints(const std::vector<CheckpointRecord>& checkpoints,
                                              const std::vector<SweepObjective>& objectives) {
  std::vector<CheckpointId> surplus;
  for (const CheckpointRecord& checkpoint : checkpoints) {
    const bool best = std::ranges::any_of(objectives, [&](const SweepObjective& objective) {
      return best_checkpoint(checkpoints, objective) == &checkpoint;
    });
    if (!best && &checkpoint != &checkpoints.back()) surplus.push_back(checkpoint.id);
  }
  return surplus;
}

std::vector<TrialId> surplus_trials(const Catalog& catalog, const std::set<TrialId>& holders,
                                    std::int64_t keep, const std::function<bool(TrialId)>& needed) {
  if (std::cmp_less_equal(holders.size(), keep)) return {};
  std::set<TrialId> kept;
  for (const SweepObjective& objective : catalog.settings().objectives) {
    std::int64_t places = objective == catalog.objective() ? keep : 1;
    catalog.visit_best_epochs(objective.metric, [&](const BestEpoch& best) {
      if (!holders.contains(best.trial)) return true;
      kept.insert(best.trial);
      return --places > 0;
    });
  }
  std::vector<TrialId> surplus;
  for (const TrialId trial : holders) {
    if (!kept.contains(trial) && !needed(trial)) surplus.push_back(trial);
  }
  return surplus;
}

TrialContents contents_of(const TrialRecord& trial,
                          const std::vector<CheckpointRecord>& checkpoints,
                          const SweepObjective& objective) {
  TrialContents contents{
      .settled = {.attempt = {trial.id, trial.attempts},
                  .epoch = trial.state == TrialState::kRunning ? trial.epochs : INT_MAX}};
  for (const CheckpointRecord& checkpoint : checkpoints) contents.kept.push_back(checkpoint.id);
  const CheckpointRecord* best = best_checkpoint(checkpoints, objective);
  if (best != nullptr && best->weights() != nullptr) contents.best = best->id;
  return contents;
}

}  // namespace rung
