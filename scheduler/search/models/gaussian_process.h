#pragma once

#include <memory>
#include <vector>

#include "scheduler/search/models/evidence.h"

namespace rung {

// A Matérn 5/2 covariance, and the noise on top of it.
struct Covariance {
  std::vector<double> relevances;  // For each axis, 1 / (its length scale)².
  double signal = 1;               // Both are variances.
  double noise = 0;

  // About the most probable one, given the evidence. It takes 15 Cholesky factors and inverses.
  static Covariance fit(const Evidence& evidence);
};

// Regression by a Gaussian process with a constant mean. Making one costs O(cases³), and each
// belief O(cases²). Beliefs are about the function, without its noise.
class GaussianProcess {
 public:
  // A belief, and the derivatives of its two parts along each ordered axis.
  struct Slopes {
    Belief belief;
    std::vector<double> mean;
    std::vector<double> deviation;
  };

  // There must be some evidence.
  GaussianProcess(const Evidence& evidence, const Covariance& covariance);

  std::vector<Belief> beliefs(const std::vector<Row>& rows) const;
  Slopes slopes(const Row& row) const;
  // The mean at each case, which is its target with the noise taken out.
  const std::vector<double>& fitted() const { return fitted_; }

 private:
  struct Posterior;  // Keeps Eigen out of this header.

  std::shared_ptr<const Posterior> posterior_;
  std::vector<double> fitted_;
};

}  // namespace rung
