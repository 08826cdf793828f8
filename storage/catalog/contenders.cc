#include "storage/catalog/contenders.h"

#include <algorithm>
#include <numeric>

#include "base/lists.h"
#include "base/moments.h"

namespace rung {
namespace {

using Bests = std::vector<BestEpoch>;

Metrics metrics_at(const Catalog& catalog, const BestEpoch& best) {
  return catalog.report(best.trial, best.epoch).value_or(ReportRecord()).metrics;
}

// Only kept checkpoints compete, if there are any, so that the winner has weights.
Bests unindexed_bests(const Catalog& catalog, const Ranker& ranker) {
  const bool by_checkpoints = !ranker.is_by_last() && !catalog.trials_with_checkpoints().empty();
  const std::set<TrialId> excluded = catalog.excluded_trials();
  Bests bests;
  for (TrialId trial = 0, count = catalog.trial_count(); trial < count; ++trial) {
    if (excluded.contains(trial)) continue;
    std::vector<CheckpointRecord> epochs;
    if (by_checkpoints) {
      epochs = catalog.checkpoints(trial);
    } else {
      catalog.visit_reports(trial, [&](const ReportRecord& report) {
        epochs.push_back({report.id, report.metrics});
      });
    }
    if (const CheckpointRecord* best = ranker.best_of(epochs)) {
      bests.push_back({trial, best->id.epoch, ranker.score(best->metrics).loss()});
    }
  }
  return bests;
}

Bests bests_among(const Catalog& catalog, const std::string& metric,
                  const std::set<TrialId>& trials) {
  std::set<std::int64_t> configurations;
  for (const TrialId trial : trials) configurations.insert(catalog.origin(trial).configuration);
  const std::set<TrialId> excluded = catalog.excluded_trials();
  Bests bests;
  for (const std::int64_t configuration : configurations) {
    for (const TrialId trial : catalog.repeats_of(configuration)) {
      if (excluded.contains(trial)) continue;
      if (const auto best = catalog.best_epoch(trial, metric)) bests.push_back(*best);
    }
  }
  return bests;
}

RepeatSummary summarise(const Catalog& catalog, const Bests& results) {
  std::map<std::string, Moments> metrics;
  for (const BestEpoch& result : results) {
    for (const auto& [name, value] : metrics_at(catalog, result)) metrics[name].add(value);
  }
  RepeatSummary summary{.count = static_cast<int>(results.size())};
  for (const auto& [name, moments] : metrics) {
    if (moments.count() < summary.count) continue;
    summary.mean[name] = moments.mean();
    if (summary.count > 1) summary.deviation[name] = moments.sample_deviation();
  }
  return summary;
}

Contender of_repeats(const Catalog& catalog, Bests results) {
  const auto is_unfinished = [&](const BestEpoch& best) {
    return !catalog.trial(best.trial).ran_to_end();
  };
  const bool has_finished = !std::ranges::all_of(results, is_unfinished);
  if (has_finished) std::erase_if(results, is_unfinished);
  std::ranges::stable_sort(results, {}, &BestEpoch::loss);
  Contender contender{.repeats = summarise(catalog, results)};
  const int count = contender.repeats->count;
  for (const BestEpoch& result : results) contender.loss += result.loss / count;
  if (!has_finished || count < catalog.criteria().repeats) {
    contender.maturity = has_finished ? count : 0;
  }
  contender.results = std::move(results);
  return contender;
}

std::vector<Contender> contenders_from(const Catalog& catalog, const Ranker& ranker,
                                       const Bests& bests) {
  std::vector<Contender> contenders;
  std::map<std::int64_t, Bests> configurations;
  for (const BestEpoch& best : bests) {
    if (catalog.criteria().repeats) {
      configurations[catalog.origin(best.trial).configuration].push_back(best);
      continue;
    }
    Contender& contender = contenders.emplace_back(Contender{{best}, best.loss});
    if (!ranker.is_by_last()) continue;
    const TrialRecord trial = catalog.trial(best.trial);
    if (!trial.ran_to_end() || trial.epochs != best.epoch) contender.maturity = best.epoch;
  }
  for (auto& [configuration, results] : configurations) {
    contenders.push_back(of_repeats(catalog, std::move(results)));
  }
  std::ranges::sort(contenders, {}, &Contender::place);
  return contenders;
}

}  // namespace

void visit_contenders(const Catalog& catalog, const SweepObjective& objective,
                      const std::function<bool(Contender)>& visit, const std::set<TrialId>* among) {
  const Ranker ranker(catalog.criteria(), objective);
  Bests bests;
  if (std::ranges::count(catalog.criteria().indexed(), objective) == 0) {
    bests = unindexed_bests(catalog, ranker);
  } else if (!catalog.criteria().waits_for_end()) {
    return catalog.visit_best_epochs(objective.metric, [&](const BestEpoch& best) {
      return (among != nullptr && !among->contains(best.trial)) || visit({{best}, best.loss});
    });
  } else if (among != nullptr) {
    bests = bests_among(catalog, objective.metric, *among);
  } else {
    catalog.visit_best_epochs(objective.metric, [&](const BestEpoch& best) {
      bests.push_back(best);
      return true;
    });
  }
  for (Contender& contender : contenders_from(catalog, ranker, bests)) {
    if (!visit(std::move(contender))) return;
  }
}

std::vector<Contender> contenders_among(const Catalog& catalog, const std::set<TrialId>& trials) {
  return contenders_from(catalog, catalog.ranker(),
                         bests_among(catalog, catalog.objective().metric, trials));
}

std::optional<Contender> contender_of(const Catalog& catalog, TrialId trial) {
  std::vector<Contender> found = contenders_among(catalog, {trial});
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::optional<BaselineResult> baseline_of(const Catalog& catalog, const SweepObjective& objective) {
  if (!catalog.has_baseline() || catalog.trial(0).excluded) return std::nullopt;
  const Ranker ranker(catalog.criteria(), objective);
  const std::vector<TrialId> trials = catalog.repeats_of(0);
  const bool is_indexed = std::ranges::count(catalog.criteria().indexed(), objective) > 0;
  Bests bests =
      is_indexed ? bests_among(catalog, objective.metric, {0}) : unindexed_bests(catalog, ranker);
  std::erase_if(bests, [&](const BestEpoch& best) { return best.trial > trials.back(); });
  BaselineResult result{.is_whole = std::ranges::all_of(
                            trials, [&](TrialId id) { return catalog.trial(id).ran_to_end(); })};
  if (!bests.empty()) result.value = ranker.value(contenders_from(catalog, ranker, bests)[0].loss);
  return result;
}

std::vector<Contender> most_mature(const Catalog& catalog,
                                   const std::function<bool(Contender&)>& admit) {
  std::vector<Contender> found;
  visit_contenders(catalog, catalog.objective(), [&](Contender contender) {
    if (!found.empty() && contender.maturity < found.front().maturity) return false;
    if (admit(contender)) found.push_back(std::move(contender));
    return true;
  });
  return found;
}

Metrics metrics_of(const Catalog& catalog, const Contender& contender) {
  return contender.repeats ? contender.repeats->mean : metrics_at(catalog, contender.best());
}

Score score_of(const Catalog& catalog, const Contender& contender) {
  Score score = catalog.ranker().score(metrics_of(catalog, contender));
  score.excess = 0;  // Each repeat has met the constraints, whatever their mean does.
  return score;
}

std::vector<Score> scores_of(const Catalog& catalog, const std::vector<Contender>& contenders) {
  return transformed(contenders, [&](const Contender& each) { return score_of(catalog, each); });
}

std::vector<std::size_t> non_dominated(const std::vector<Score>& scores) {
  std::vector<std::size_t> order(scores.size()), front;
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t index) { return !scores[index].is_finite(); });
  std::ranges::stable_sort(
      order, [&](std::size_t a, std::size_t b) { return scores[a].precedes(scores[b]); });
  for (const std::size_t index : order) {
    const auto dominates = [&](std::size_t other) {
      return scores[other].dominates(scores[index]);
    };
    if (std::ranges::none_of(front, dominates)) front.push_back(index);
  }
  return front;
}

}  // namespace rung
