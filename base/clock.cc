#include "base/clock.h"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <utility>

namespace rung {
namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// CLOCK_BOOTTIME never jumps, but goes on while the host sleeps.
std::atomic<double>& time_of_boot() {
  static std::atomic<double> time = seconds_on(CLOCK_REALTIME) - seconds_on(CLOCK_BOOTTIME);
  return time;
}

}  // namespace

double monotonic_seconds() { return seconds_on(CLOCK_MONOTONIC); }
double wall_seconds() { return time_of_boot() + seconds_on(CLOCK_BOOTTIME); }
void keep_wall_clock_past(double time) { time_of_boot() += std::max(0.0, time - wall_seconds()); }

double AwakeClock::now() {
  const double time = monotonic_seconds();
  return awake_ += std::min(time - std::exchange(last_read_, time), kLongestStep);
}

}  // namespace rung
