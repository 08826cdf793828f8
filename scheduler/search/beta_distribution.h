#pragma once

namespace rung {

// Below the least, most draws are too near 0 or 1 for a double to tell apart.
inline constexpr double kLeastBetaShape = 0.01;
inline constexpr double kMostBetaShape = 10'000;

// The share of a beta distribution's draws that lie below `value`, for shapes within those bounds.
double beta_share_below(double alpha, double beta, double value);

}  // namespace rung
