#include "scheduler/control/resume_jump.h"

#include <algorithm>
#include <cmath>

namespace rung {

bool is_resume_jump(std::span<const double> losses) {
  if (losses.size() < 2) return false;
  const double before = losses[losses.size() - 2];
  const double jump = losses.back() - before;
  double largest_slip = 0;
  for (std::size_t i = 1; i + 1 < losses.size(); ++i) {
    largest_slip = std::max(largest_slip, losses[i] - losses[i - 1]);
  }
  // After a single epoch there is only the loss's own size to go by.
  const double gain = losses.size() > 2 ? std::abs(losses.front() - before) : std::abs(before);
  return jump > std::max({gain / 2, 3 * largest_slip, std::abs(before) / 10});
}

}  // namespace rung
