#pragma once

namespace rung {

// Seconds on a clock that never jumps.
double monotonic_seconds();
// Seconds since 1970.
double wall_seconds();

// Counts only the time in which its reader was running, so that nobody is blamed for a silence
// during which the reader itself was suspended or stuck. For one thread, which must read it at
// least every kLongestStep seconds.
class AwakeClock {
 public:
  static constexpr double kLongestStep = 0.5;

  double now();

 private:
  double last_read_ = monotonic_seconds();
  double awake_ = 0;
};

}  // namespace rung
