#pragma once

#include <cmath>
#include <cstdint>

namespace rung {

// The mean and spread of some values, by Welford's method, under which equal values have a
// deviation of exactly 0.
class Moments {
 public:
  void add(double value) {
    const double step = value - mean_;
    ++count_;
    // A step away from infinity would turn the mean into NaN.
    mean_ += std::isinf(mean_) ? value : step / static_cast<double>(count_);
    squares_ += step * (value - mean_);
  }

  std::int64_t count() const { return count_; }
  double mean() const { return mean_; }
  // Needs two values or more.
  double sample_deviation() const { return std::sqrt(squares_ / static_cast<double>(count_ - 1)); }
  // What to divide by: the population deviation, or 1 if that is 0.
  double scale() const {
    return squares_ > 0 ? std::sqrt(squares_ / static_cast<double>(count_)) : 1;
  }

 private:
  std::int64_t count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

}  // namespace rung
