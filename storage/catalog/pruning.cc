#include "storage/catalog/pruning.h"

#include <algorithm>
#include <climits>
#include "base/lists.h"
#include "storage/catalog/contenders.h"

namespace rung {
namespace {

bool may_train(const Catalog& catalog, const Contender& contender) {
  return std::ranges::any_of(contender.results, [&](const BestEpoch& result) {
    const TrialState state = catalog.trial(result.trial).state;
    return state == TrialState::kRunning || state == TrialState::kPaused;
  });
}

// Keeps the Pareto front, and what may still join it. A trial that can still train may get worse
// on some objective, so only those that have ended count as dominating another.
void keep_front(const Catalog& catalog, const std::set<TrialId>& holders,
                const std::function<void(const Contender&)>& keep) {
  std::vector<std::pair<Contender, Score>> rivals;
  std::vector<Score> settled;
  const auto note = [&](Contender contender) {
    const Score score = score_of(catalog, contender);
    if (contender.maturity == Contender::kMature && !may_train(catalog, contender))
      settled.push_back(score);
    rivals.emplace_back(std::move(contender), score);
    return true;
  };
  visit_contenders(catalog, catalog.objective(), note, &holders);
  for (const auto& [contender, score] : rivals) {
    const auto dominates = [&score = score](const Score& other) { return other.dominates(score); };
    const bool competes = contender.maturity == rivals.front().first.maturity;
    if (competes && std::ranges::none_of(settled, dominates)) keep(contender);
  }
}

}  // namespace

std::vector<TrialId> surplus_trials(const Catalog& catalog, const std::set<TrialId>& holders,
                                    std::int64_t keep, const std::function<bool(TrialId)>& needed) {
  if (std::cmp_less_equal(holders.size(), keep)) return {};
  std::set<TrialId> kept = catalog.excluded_trials();  // So that excluding can be undone.
  const auto spare = [&](const Contender& contender) {
    for (const BestEpoch& result : contender.results) kept.insert(result.trial);
  };
  for (const SweepObjective& objective : catalog.criteria().indexed()) {
    std::int64_t places = objective == catalog.objective() ? keep : 1;
    const bool is_by_last = Ranker(catalog.criteria(), objective).is_by_last();
    const auto take = [&](const Contender& contender) {
      spare(contender);
      // A last epoch may be followed by a worse one, so a trial takes its place only as it ends.
      return (is_by_last && may_train(catalog, contender)) || --places > 0;
    };
    visit_contenders(catalog, objective, take, &holders);
  }
  if (catalog.criteria().objectives.size() > 1) keep_front(catalog, holders, spare);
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
  std::vector<std::string> lines = transformed(cleanup.rescued, [](const Path& path) {
    return "found a checkpoint that the catalog does not know; it is now " + path.string();
  });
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
