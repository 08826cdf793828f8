#pragma once

#include <vector>

#include "scheduler/search/models/gaussian_process.h"

namespace rung {

// The logarithm of how far a row is expected to get below the best case, under a Gaussian process.
// Unlike the expectation itself, it has a slope everywhere (Ament et al., NeurIPS 2023).
// Rows of which a noisy result would tell little new count for less.
class ExpectedImprovement {
 public:
  // The rows in `pending` are being tried. They are taken to turn out as expected, though no better
  // than the best, which leaves little to gain next to them.
  ExpectedImprovement(Evidence evidence, const std::vector<Row>& pending,
                      const Covariance& covariance);

  // The row of the best case, once its noise is taken out.
  const Row& incumbent() const { return incumbent_; }

  std::vector<double> at(const std::vector<Row>& rows) const;
  // A row with no less to gain than `start`, which differs from it only on ordered axes.
  Row climb(const Row& start) const;

 private:
  GaussianProcess process_;
  double noise_;  // The deviation of a result.
  Row incumbent_;
  double best_ = 0;
};

}  // namespace rung
