#include "scheduler/search/models/improvement.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/lists.h"
#include "scheduler/search/models/ascent.h"

namespace rung {
namespace {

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

}  // namespace

ExpectedImprovement::ExpectedImprovement(Evidence evidence, const std::vector<Row>& pending,
                                         const Covariance& covariance)
    : process_(evidence, covariance) {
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
  return transformed(process_.beliefs(rows),
                     [this](const Belief& belief) { return gain_below(best_, belief).value; });
}

Row ExpectedImprovement::climb(const Row& start) const {
  const auto landscape = [&](const Row& row, std::vector<double>& slope) {
    const GaussianProcess::Slopes slopes = process_.slopes(row);
    const Gain gain = gain_below(best_, slopes.belief);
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
