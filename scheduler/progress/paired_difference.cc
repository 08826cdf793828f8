#include "scheduler/progress/paired_difference.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "base/moments.h"
#include "scheduler/search/beta_distribution.h"

namespace rung {
namespace {

constexpr double kUpperShare = 0.975;
constexpr double kPower = 0.8;

std::optional<double> final_value(const Catalog& catalog, TrialId id) {
  const TrialRecord trial = catalog.trial(id);
  const auto best = catalog.best_epoch(id, catalog.objective().metric);
  if (!best || !trial.ran_to_end() || trial.excluded) return std::nullopt;
  return catalog.ranker().value(best->loss);
}

}  // namespace

double student_quantile(double share, std::int64_t freedom) {
  // Both tails together are a beta distribution's share below freedom / (freedom + t * t).
  const auto degrees = static_cast<double>(freedom);
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = std::midpoint(low, high);
    (beta_share_below(degrees / 2, 0.5, middle) < 2 * (1 - share) ? low : high) = middle;
  }
  return std::sqrt(degrees * (1 - high) / high);
}

PairedDifference::PairedDifference(std::span<const double> differences) {
  Moments moments;
  for (const double difference : differences) moments.add(difference);
  pairs = moments.count();
  mean = moments.mean();
  if (pairs < 2) return;
  deviation = moments.sample_deviation();
  const double margin = student_quantile(kUpperShare, pairs - 1) * deviation / std::sqrt(pairs);
  interval = {mean - margin, mean + margin};
}

std::optional<std::int64_t> PairedDifference::pairs_to_tell() const {
  if (!interval) return std::nullopt;
  for (std::int64_t count = pairs + 1; count <= kMostRepeats; ++count) {
    const double errors = std::abs(mean) * std::sqrt(count) / deviation;
    if (errors >= student_quantile(kUpperShare, count - 1) + student_quantile(kPower, count - 1))
      return count;
  }
  return std::nullopt;
}

std::optional<PairedDifference> against_baseline(const Catalog& catalog,
                                                 std::int64_t configuration) {
  if (!catalog.has_baseline() || configuration == 0) return std::nullopt;
  const std::vector<TrialId> ours = catalog.repeats_of(configuration);
  const std::vector<TrialId> theirs = catalog.repeats_of(0);
  std::vector<double> differences;
  for (std::size_t repeat = 0; repeat < std::min(ours.size(), theirs.size()); ++repeat) {
    const auto value = final_value(catalog, ours[repeat]);
    const auto baseline = final_value(catalog, theirs[repeat]);
    if (value && baseline) differences.push_back(*value - *baseline);
  }
  return differences.empty() ? std::nullopt : std::optional(PairedDifference(differences));
}

}  // namespace rung
