#pragma once

namespace rung {

// Seconds on a clock that never jumps.
double monotonic_seconds();
// Seconds since 1970. The system's clock is read once, so setting it later changes nothing here.
double wall_seconds();
// From now on `wall_seconds` counts on from `time` at least, such as one that was stored before the
// system's clock was set back.
void keep_wall_clock_past(double time);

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
