#include "scheduler/search/tried_points.h"

#include "base/random.h"

namespace rung {

Json TriedPoints::untried(Json config, std::int64_t trial) {
  constexpr int kMostDraws = 240;
  if (!contains(config) || std::ssize(points_) >= size_.value_or(INT64_MAX)) return config;
  Random random(mix_seed(mix_seed(seed_, "fresh"), static_cast<std::uint64_t>(trial)));
  for (int drawn = 0; drawn < kMostDraws; ++drawn) {
    Json other = space_.config(space_.draw_allowed(random.below(UINT64_MAX)));
    if (!contains(other)) return other;
  }
  // The last few of a small space may be very unlikely draws.
  for (; swept_ < size_.value_or(0); ++swept_) {
    Json other = space_.config(space_.grid_point(swept_));
    if (!contains(other)) return other;
  }
  return config;
}

}  // namespace rung
