#include "scheduler/search/beta_distribution.h"

#include <cmath>

namespace rung {
namespace {

// The regularised incomplete beta function as a power series, all of whose terms are positive.
// Below the mean or thereabouts, each term is less than the one before.
double beta_series(double alpha, double beta, double value) {
  double sum = 1;
  double term = 1;
  for (int index = 0; term > sum * 1e-17; ++index) {
    term *= value * (alpha + beta + index) / (alpha + 1 + index);
    sum += term;
  }
  const double log_beta = std::lgamma(alpha) + std::lgamma(beta) - std::lgamma(alpha + beta);
  return sum / alpha * std::exp(alpha * std::log(value) + beta * std::log1p(-value) - log_beta);
}

}  // namespace

double beta_share_below(double alpha, double beta, double value) {
  if (value <= 0) return 0;
  if (value >= 1) return 1;
  if (value < (alpha + 1) / (alpha + beta + 2)) return beta_series(alpha, beta, value);
  return 1 - beta_series(beta, alpha, 1 - value);
}

}  // namespace rung
