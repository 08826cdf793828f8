#include "scheduler/search/models/ascent.h"

#include <algorithm>
#include <cmath>

namespace rung {

std::vector<double> ascend(const Landscape& landscape, std::vector<double> at,
                           const AscentOptions& options) {
  constexpr double kGrowth = 1.3, kShrinkage = 0.4;
  std::vector<double> steps(at.size(), options.first_step), slope(at.size()), earlier(at.size());
  std::vector<double> summit = at;
  double highest = -HUGE_VAL;
  for (int evaluation = 0; evaluation < options.evaluations; ++evaluation) {
    if (const double height = landscape(at, slope); height > highest) {
      highest = height;
      summit = at;
    }
    for (std::size_t i = 0; i < at.size(); ++i) {
      const double agreement = slope[i] * earlier[i];
      if (agreement > 0) steps[i] = std::min(steps[i] * kGrowth, options.longest_step);
      if (agreement < 0) steps[i] *= kShrinkage;
      if (slope[i] > 0) at[i] = std::min(at[i] + steps[i], options.high[i]);
      if (slope[i] < 0) at[i] = std::max(at[i] - steps[i], options.low[i]);
    }
    earlier = slope;
  }
  return summit;
}

}  // namespace rung
