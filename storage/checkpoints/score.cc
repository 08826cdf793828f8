#include "storage/checkpoints/score.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

namespace rung {

bool Score::is_finite() const {
  return std::ranges::all_of(losses, [](double each) { return std::isfinite(each); });
}

bool Score::dominates(const Score& other) const {
  if (excess != other.excess) return excess < other.excess;
  return losses != other.losses && std::ranges::equal(losses, other.losses, std::less_equal<>());
}

bool Score::precedes(const Score& other) const {
  return std::tie(excess, losses) < std::tie(other.excess, other.losses);
}

}  // namespace rung
