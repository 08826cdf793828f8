#include "scheduler/search/models/gaussian_process.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "scheduler/search/models/ascent.h"

namespace rung {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// A normal prior on the logarithm of a quantity, and bounds on that logarithm.
struct LogPrior {
  double mean;
  double deviation;
  double low;
  double high;
};

// The relevances are expected to add up to this, so that two random rows are about as alike in any
// number of dimensions (Hvarfner et al., ICML 2024).
constexpr double kTotalRelevance = 12;
// Two random options are about five times as far apart, squared, as two random numbers.
constexpr double kUnorderedDistance = 5;
constexpr LogPrior kSignalPrior{0, 1, -9, 8};
// The floor keeps the covariance of equal rows positive definite, at the greatest signal too.
constexpr LogPrior kNoisePrior{-4, 4, -20, 1};
constexpr double kLeastVariance = 1e-14;

// The Matérn kernel at some squared distances.
struct Matern {
  Matern(const ArrayXd& squared, double signal)
      : distance((5 * squared).sqrt()), decay(signal * (-distance).exp()) {}

  ArrayXd value() const { return (1 + distance + distance.square() * (1.0 / 3)) * decay; }
  // By the squared distance.
  ArrayXd derivative() const { return (-5.0 / 6) * (1 + distance) * decay; }

  ArrayXd distance;
  ArrayXd decay;
};

}  // namespace

// The cases, as Eigen holds them.
struct CaseMatrix {
  explicit CaseMatrix(const Evidence& evidence)
      : rows(evidence.cases.size(), evidence.unordered.size()),
        targets(rows.rows()),
        doubts(rows.rows()) {
    for (Index i = 0; i < size(); ++i) {
      const Evidence::Case& known = evidence.cases[i];
      rows.row(i) = VectorXd::Map(known.row.data(), axes());
      targets[i] = known.target;
      doubts[i] = known.doubt;
    }
  }

  Index size() const { return rows.rows(); }
  Index axes() const { return rows.cols(); }

  // The squared gaps along an axis to the last `count` cases. The cap at 1 touches only unordered
  // axes, and makes all their options equally far apart.
  auto gaps(Index axis, double coordinate, Index count) const {
    return (rows.col(axis).tail(count).array() - coordinate).square().min(1.0);
  }

  MatrixXd rows;
  VectorXd targets;
  VectorXd doubts;
};

namespace {

// The log posterior of the logarithms of the relevances, the signal and the noise, in that order.
class CovariancePosterior {
 public:
  explicit CovariancePosterior(const Evidence& evidence)
      : sample_(evidence), gaps_(sample_.size() * (sample_.size() - 1) / 2, sample_.axes()) {
    for (Index axis = 0; axis < sample_.axes(); ++axis) {
      for_each_case([&](Index i, Index first_pair, Index later) {
        gaps_.col(axis).segment(first_pair, later) =
            sample_.gaps(axis, sample_.rows(i, axis), later);
      });
      const double typical = kTotalRelevance / static_cast<double>(sample_.axes()) /
                             (evidence.unordered[axis] ? kUnorderedDistance : 1);
      priors_.push_back({std::log(typical), 2, -12, 8});
    }
    priors_.insert(priors_.end(), {kSignalPrior, kNoisePrior});
  }

  const std::vector<LogPrior>& priors() const { return priors_; }

  double operator()(const std::vector<double>& logs, std::vector<double>& slope) const {
    double value = log_likelihood(logs, slope);
    for (std::size_t i = 0; i < logs.size(); ++i) {
      const double surprise = (logs[i] - priors_[i].mean) / priors_[i].deviation;
      value -= surprise * surprise / 2;
      slope[i] -= surprise / priors_[i].deviation;
    }
    return value;
  }

 private:
  // Pairs of cases are listed as the columns of a matrix below its diagonal.
  template <typename Visit>
  void for_each_case(const Visit& visit) const {
    for (Index i = 0, first_pair = 0; i < sample_.size(); ++i) {
      const Index later = sample_.size() - i - 1;
      visit(i, first_pair, later);
      first_pair += later;
    }
  }

  // Rasmussen and Williams, "Gaussian Processes for Machine Learning", equations 5.8 and 5.9.
  double log_likelihood(const std::vector<double>& logs, std::vector<double>& slope) const {
    const Index size = sample_.size(), axes = sample_.axes();
    const VectorXd relevances = ArrayXd::Map(logs.data(), axes).exp();
    const double signal = std::exp(logs[axes]), noise = std::exp(logs[axes + 1]);
    const Matern kernel(gaps_ * relevances, signal);
    const ArrayXd covariances = kernel.value();
    MatrixXd matrix = (sample_.doubts.array() + signal + noise).matrix().asDiagonal();
    for_each_case([&](Index i, Index first_pair, Index later) {
      matrix.col(i).tail(later) = covariances.segment(first_pair, later);
    });
    const Eigen::LLT<MatrixXd> factor(matrix);
    if (factor.info() != Eigen::Success) {
      std::ranges::fill(slope, 0);
      return -HUGE_VAL;
    }

    const MatrixXd inverse = factor.solve(MatrixXd::Identity(size, size));
    const VectorXd shares = inverse.rowwise().sum();
    const VectorXd centred = sample_.targets.array() - shares.dot(sample_.targets) / shares.sum();
    const VectorXd weights = factor.solve(centred);
    ArrayXd pulls(gaps_.rows());  // The likelihood's derivative by each pair's covariance.
    for_each_case([&](Index i, Index first_pair, Index later) {
      pulls.segment(first_pair, later) =
          weights[i] * weights.tail(later) - inverse.col(i).tail(later);
    });
    const double diagonal_pull = (weights.squaredNorm() - inverse.trace()) / 2;
    const VectorXd by_distance = pulls * kernel.derivative();
    VectorXd::Map(slope.data(), axes) = relevances.cwiseProduct(gaps_.transpose() * by_distance);
    slope[axes] = (pulls * covariances).sum() + signal * diagonal_pull;
    slope[axes + 1] = noise * diagonal_pull;
    return -centred.dot(weights) / 2 - factor.matrixLLT().diagonal().array().log().sum();
  }

  CaseMatrix sample_;
  MatrixXd gaps_;  // For each pair of cases, along each axis.
  std::vector<LogPrior> priors_;
};

}  // namespace

Covariance Covariance::fit(const Evidence& evidence) {
  const CovariancePosterior posterior(evidence);
  AscentOptions options{.first_step = 0.7, .longest_step = 3, .evaluations = 15};
  std::vector<double> values;
  for (const LogPrior& prior : posterior.priors()) {
    values.push_back(prior.mean);
    options.low.push_back(prior.low);
    options.high.push_back(prior.high);
  }
  values = ascend(std::cref(posterior), values, options);
  for (double& value : values) value = std::exp(value);
  return {{values.begin(), values.end() - 2}, values.end()[-2], values.back()};
}

struct GaussianProcess::Posterior {
  Posterior(const Evidence& evidence, const Covariance& given)
      : sample(evidence), unordered(evidence.unordered), covariance(given) {
    const Index size = sample.size();
    MatrixXd matrix = MatrixXd::Zero(size, size);
    for (Index i = 0; i < size; ++i) {
      matrix.col(i).tail(size - i) = kernel(evidence.cases[i].row, size - i).value();
    }
    noises = sample.doubts.array() + covariance.noise;
    matrix.diagonal() += noises;
    // The covariance may have been fitted to other cases, which lay further apart.
    while (factor.compute(matrix).info() != Eigen::Success) {
      noises.array() += covariance.signal * 1e-8;
      matrix.diagonal().array() += covariance.signal * 1e-8;
    }
    const VectorXd shares = factor.solve(VectorXd::Ones(size));
    mean = shares.dot(sample.targets) / shares.sum();
    weights = factor.solve(sample.targets) - mean * shares;
  }

  // Between a row and the last `count` cases.
  Matern kernel(const Row& row, Index count) const {
    ArrayXd squared = ArrayXd::Zero(count);
    for (Index axis = 0; axis < sample.axes(); ++axis) {
      squared += covariance.relevances[axis] * sample.gaps(axis, row[axis], count);
    }
    return {squared, covariance.signal};
  }

  double deviation(double explained) const {
    return std::sqrt(std::max(kLeastVariance, covariance.signal - explained));
  }

  CaseMatrix sample;
  std::vector<bool> unordered;
  Covariance covariance;
  VectorXd noises;
  Eigen::LLT<MatrixXd> factor;
  double mean = 0;
  VectorXd weights;
};

GaussianProcess::GaussianProcess(const Evidence& evidence, const Covariance& covariance)
    : posterior_(std::make_shared<Posterior>(evidence, covariance)) {
  const Posterior& it = *posterior_;
  const VectorXd means = it.sample.targets - it.noises.cwiseProduct(it.weights);
  fitted_.assign(means.begin(), means.end());
}

std::vector<Belief> GaussianProcess::beliefs(const std::vector<Row>& rows) const {
  const Posterior& it = *posterior_;
  MatrixXd columns(it.sample.size(), rows.size());
  std::vector<Belief> beliefs(rows.size());
  for (Index i = 0; i < columns.cols(); ++i) {
    columns.col(i) = it.kernel(rows[i], it.sample.size()).value();
    beliefs[i].mean = it.mean + columns.col(i).dot(it.weights);
  }
  it.factor.matrixL().solveInPlace(columns);
  for (Index i = 0; i < columns.cols(); ++i) {
    beliefs[i].deviation = it.deviation(columns.col(i).squaredNorm());
  }
  return beliefs;
}

GaussianProcess::Slopes GaussianProcess::slopes(const Row& row) const {
  const Posterior& it = *posterior_;
  const Matern kernel = it.kernel(row, it.sample.size());
  const VectorXd covariances = kernel.value();
  const VectorXd solved = it.factor.solve(covariances);
  const ArrayXd derivatives = kernel.derivative();
  Slopes slopes{{it.mean + covariances.dot(it.weights), it.deviation(covariances.dot(solved))},
                std::vector<double>(row.size()),
                std::vector<double>(row.size())};
  VectorXd along(it.sample.size());
  for (Index axis = 0; axis < it.sample.axes(); ++axis) {
    if (it.unordered[axis]) continue;
    along = 2 * it.covariance.relevances[axis] * derivatives *
            (row[axis] - it.sample.rows.col(axis).array());
    slopes.mean[axis] = along.dot(it.weights);
    slopes.deviation[axis] = -along.dot(solved) / slopes.belief.deviation;
  }
  return slopes;
}

}  // namespace rung
