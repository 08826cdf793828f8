#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "base/random.h"
#include "scheduler/search/space.h"

namespace rung {

// A point with each number replaced by its position in [0, 1], and each choice still by its index.
// Random search is uniform here, so every kind of range can be modelled alike.
using Positions = std::vector<std::optional<double>>;

Positions positions_of(const Space& space, const Point& point);

// A density over a space: a mixture of random search and one kernel around each observation. A
// kernel spans all parameters together, so the mixture keeps the relations between them. It is
// uniform in those that its observation lacks.
class ParzenDensity {
 public:
  struct Kernel {
    const Positions* centre = nullptr;
    double weight = 1;  // Random search weighs 1.
  };

  // `spreads` has one entry per parameter: for a number the kernels' standard deviation, and for a
  // choice the chance that it is drawn afresh. The space and the centres must outlive the density.
  ParzenDensity(const Space& space, std::vector<Kernel> kernels, std::vector<double> spreads);

  Point sample(Random& random) const;
  // The logarithm of the density, relative to that of random search.
  double log_density(const Positions& positions) const;

 private:
  const Positions* pick_centre(Random& random) const;

  const Space& space_;
  std::vector<Kernel> kernels_;
  std::vector<double> spreads_;
  double total_weight_ = 1;
};

}  // namespace rung
