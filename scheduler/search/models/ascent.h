#pragma once

#include <functional>
#include <vector>

namespace rung {

struct AscentOptions {
  std::vector<double> low;  // The bounds of each coordinate.
  std::vector<double> high;
  double first_step = 0;
  double longest_step = 0;
  int evaluations = 0;
};

// Returns a function's value at `at`, and fills in its gradient.
using Landscape = std::function<double(const std::vector<double>& at, std::vector<double>& slope)>;

// The highest point met on a short climb from `at`, by Rprop (Riedmiller and Braun, 1993). That
// looks only at the gradient's signs, so it needs no line search and minds no scale.
std::vector<double> ascend(const Landscape& landscape, std::vector<double> at,
                           const AscentOptions& options);

}  // namespace rung
