#include "storage/catalog/pruning.h"

#include <algorithm>
#include <climits>

namespace rung {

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

Holdings holdings_of(const Catalog& catalog, TrialId trial) {
  return {catalog.checkpoints(trial), catalog.last_reports(trial)};
}

std::vector<std::string> describe(const Cleanup& cleanup) {
  std::vector<std::string> lines;
  lines.reserve(cleanup.rescued.size() + cleanup.errors.size());
  for (const Path& path : cleanup.rescued) {
    lines.push_back("found a checkpoint that the catalog does not know; it is now " +
                    path.string());
  }
  for (const std::string& error : cleanup.errors) {
    lines.push_back(error + "; it is no longer needed, and rung will try again later");
  }
  return lines;
}

TrialContents contents_of(const TrialRecord& trial, const Holdings& holdings,
                          const Ranker& ranker) {
  const std::vector<CheckpointRecord>& checkpoints = holdings.checkpoints;
  TrialContents contents{
      .settled = {.attempt = {trial.id, trial.attempts},
                  .epoch = trial.state == TrialState::kRunning ? trial.epochs : INT_MAX},
      .last_reports = holdings.last_reports};
  for (const CheckpointRecord& checkpoint : checkpoints) contents.kept.push_back(checkpoint.id);
  const CheckpointRecord* best = ranker.best_of(checkpoints);
  if (best != nullptr && best->weights() != nullptr) contents.best = best->id;
  return contents;
}

}  // namespace rung
