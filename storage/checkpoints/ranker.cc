#include "storage/checkpoints/ranker.h"

#include <algorithm>
#include <cmath>

namespace rung {

Ranker::Ranker(const Criteria& criteria, const SweepObjective& objective)
    : objectives_{objective},
      constraints_(criteria.constraints),
      by_last_(criteria.by_last && std::ranges::count(criteria.tracked, objective) == 0) {
  if (std::ranges::count(criteria.objectives, objective) == 0) return;
  // The others break ties, so that the smallest model is not taken at its first epoch.
  std::ranges::remove_copy(criteria.objectives, std::back_inserter(objectives_), objective);
}

std::optional<double> Ranker::loss(const Metrics& metrics) const {
  const auto found = metrics.find(metric());
  return found == metrics.end() ? std::nullopt : loss(found->second);
}

std::optional<double> Ranker::loss(double value) const {
  if (!std::isfinite(value)) return std::nullopt;
  return objective().mode == Mode::kMin ? value : -value;
}

Score Ranker::score(const Metrics& metrics) const {
  Score score({}, 0);
  for (const auto& [metric, mode] : objectives_) {
    const auto found = metrics.find(metric);
    const double value =
        found != metrics.end() && std::isfinite(found->second) ? found->second : NAN;
    score.losses.push_back(mode == Mode::kMin ? value : -value);
  }
  for (const Constraint& constraint : constraints_) score.excess += constraint.excess(metrics);
  return score;
}

std::optional<Score> Ranker::valid_score(const Metrics& metrics) const {
  Score own = score(metrics);
  if (!own.is_finite() || !own.is_feasible()) return std::nullopt;
  return own;
}

}  // namespace rung
