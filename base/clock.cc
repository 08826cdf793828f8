#include "base/clock.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace rung {
namespace {

template <typename Clock>
double seconds_on() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

}  // namespace

double monotonic_seconds() { return seconds_on<std::chrono::steady_clock>(); }
double wall_seconds() { return seconds_on<std::chrono::system_clock>(); }

double AwakeClock::now() {
  const double time = monotonic_seconds();
  return awake_ += std::min(time - std::exchange(last_read_, time), kLongestStep);
}

}  // namespace rung
