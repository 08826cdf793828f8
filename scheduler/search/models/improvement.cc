#include "scheduler/search/models/improvement.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/lists.h"
#include "scheduler/search/models/ascent.h"

namespace rung {
namespace {

// So much of the fitted noise, as a share of the targets' variance, is found in exact results too.
constexpr double kMisfit = 1e-4;

// The logarithm of an expected improvement, and its derivatives.
struct Gain {
  double value;
  double by_mean;
  double by_deviation;
};

Gain gain_below(double best, const Belief& belief) {
  constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const double deviation = belief.deviation, lead = (best - belief.mean) / deviation;
  if (lead < -20) {  // The terms below would cancel, and soon underflow.
    return {std::log(deviation * kPeak / (lead * lead)) - lead * lead / 2, lead / deviation,
            lead * lead / deviation};
  }
  const double chance = std::erfc(-lead / std::numbers::sqrt2) / 2;
  const double density = kPeak * std::exp(-lead * lead / 2);
  const double expected = deviation * (lead * chance + density);
  return {std::log(expected), -chance / expected, density / expected};
}

// Where the process already knows more than one noisy result could tell, another is worth little.
// Without this discount it would measure its favourite again and again, and never leave a second
// best basin. The share is that of Huang et al. (2006); alone, it is too mild for 100 trials.
Gain discounted_gain(double best, const Belief& belief, double noise) {
  constexpr double kPower = 2;
  const double deviation = belief.deviation, whole = std::hypot(deviation, noise);
  const double share = deviation * deviation / (whole * (whole + noise));  // 1 - noise / whole
  Gain gain = gain_below(best, belief);
  gain.value += kPower * std::log(share);
  gain.by_deviation += kPower * noise * (whole + noise) / (deviation * whole * whole);
  return gain;
}

}  // namespace

ExpectedImprovement::ExpectedImprovement(Evidence evidence, const std::vector<Row>& pending,
                                         const Covariance& covariance)
    : process_(evidence, covariance), noise_(std::sqrt(std::max(0.0, covariance.noise - kMisfit))) {
  const auto least = std::ranges::min_element(process_.fitted());
  best_ = *least;
  incumbent_ = evidence.cases[least - process_.fitted().begin()].row;
  if (pending.empty()) return;
  const std::vector<Belief> beliefs = process_.beliefs(pending);
  for (std::size_t i = 0; i < pending.size(); ++i) {
    evidence.cases.push_back({pending[i], std::max(beliefs[i].mean, best_)});
  }
  process_ = GaussianProcess(evidence, covariance);
}

std::vector<double> ExpectedImprovement::at(const std::vector<Row>& rows) const {
  return transformed(process_.beliefs(rows), [this](const Belief& belief) {
    return discounted_gain(best_, belief, noise_).value;
  });
}

Row ExpectedImprovement::climb(const Row& start) const {
  const auto landscape = [&](const Row& row, std::vector<double>& slope) {
    const GaussianProcess::Slopes slopes = process_.slopes(row);
    const Gain gain = discounted_gain(best_, slopes.belief, noise_);
    for (std::size_t axis = 0; axis < row.size(); ++axis) {
      slope[axis] = gain.by_mean * slopes.mean[axis] + gain.by_deviation * slopes.deviation[axis];
    }
    return gain.value;
  };
  return ascend(landscape, start,
                {.low = Row(start.size(), 0),
                 .high = Row(start.size(), 1),
                 .first_step = 0.02,
                 .longest_step = 0.2,
                 .evaluations = 20});
}

}  // namespace rung
