#pragma once

#include <climits>
#include <functional>
#include <set>

#include "storage/catalog/catalog.h"

// The order of a sweep's results, from the catalog alone: no checkpoint is read. Excluded trials
// have no place in it.

namespace rung {

// The results of a configuration's repeats, taken together.
struct RepeatSummary {
  int count = 0;
  Metrics mean;       // Of the metrics that every one of them has.
  Metrics deviation;  // That of the sample. Empty for a single result.
};

// What is ranked: a trial, or with repeats a configuration.
struct Contender {
  static constexpr int kMature = INT_MAX;

  std::vector<BestEpoch> results;  // One for each trial that counts, best first.
  double loss = 0;                 // Their mean.
  // A part of a run may be lucky, so more of it ranks first. Where results wait for the end, this
  // is the number of epochs or repeats until they are all in. Otherwise it is always kMature.
  int maturity = kMature;
  std::optional<RepeatSummary> repeats;

  const BestEpoch& best() const { return results.front(); }
  auto place() const { return std::tuple(-maturity, loss, best().trial); }
};

// Best first, until `visit` returns false. For an indexed objective of a sweep whose results do not
// wait for the end, the cost is that of those visited. `among` limits it to some trials, and their
// fellow repeats.
void visit_contenders(const Catalog& catalog, const SweepObjective& objective,
                      const std::function<bool(Contender)>& visit,
                      const std::set<TrialId>* among = nullptr);

// By the sweep's metric, best first. The cost depends only on the number of `trials`.
std::vector<Contender> contenders_among(const Catalog& catalog, const std::set<TrialId>& trials);
// The contender that one trial belongs to, by the sweep's metric; nothing if that has no result.
std::optional<Contender> contender_of(const Catalog& catalog, TrialId trial);

// How the user's present settings did. They are trial 0, and with repeats configuration 0.
struct BaselineResult {
  std::optional<double> value;  // With repeats, their mean.
  bool is_whole = false;        // It has trained to its end.
};
// Nothing if the sweep has no baseline, or that is excluded.
std::optional<BaselineResult> baseline_of(const Catalog& catalog, const SweepObjective& objective);

// Of the contenders by the sweep's metric that `admit` accepts, and may change, those that have
// come furthest. Only they compete for the Pareto front.
std::vector<Contender> most_mature(const Catalog& catalog,
                                   const std::function<bool(Contender&)>& admit);

// With repeats, their means.
Metrics metrics_of(const Catalog& catalog, const Contender& contender);
// On all the sweep's objectives.
Score score_of(const Catalog& catalog, const Contender& contender);
std::vector<Score> scores_of(const Catalog& catalog, const std::vector<Contender>& contenders);

// The indices of the scores that no other dominates, best on the first objective first.
std::vector<std::size_t> non_dominated(const std::vector<Score>& scores);

}  // namespace rung
