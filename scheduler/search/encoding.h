#pragma once

#include <vector>

#include "base/random.h"
#include "scheduler/search/models/evidence.h"
#include "scheduler/search/space.h"

namespace rung {

// A space as models see it, with one axis for each parameter. A number's coordinate is its position
// in [0, 1], where random search is uniform. A choice among numbers is ordered by their size, and
// any other choice is unordered. A missing value has a coordinate of its own, or the middle one.
class Encoding {
 public:
  // The space must outlive it.
  explicit Encoding(const Space& space);

  const std::vector<bool>& unordered() const { return unordered_; }

  Row encode(const Point& point) const;
  Point decode(const Row& row) const;

  // The rest give rows that decode to whole points, though `require` may forbid those.

  Row draw(Random& random) const;
  // Draws each value of `row` afresh with the chance `redraw`, and moves the other ordered ones by
  // a normal step of deviation `step`.
  Row vary(const Row& row, double redraw, double step, Random& random) const;
  // Moves each coordinate to the nearest that its parameter can take.
  Row snap(Row row) const;

 private:
  bool applies(std::size_t axis, const Row& row) const;
  std::optional<double> value_at(std::size_t axis, const Row& row) const;
  double missing(std::size_t axis) const;
  double draw(std::size_t axis, Random& random) const;
  double snap(std::size_t axis, double coordinate) const;

  // One of the few values of an ordered parameter.
  struct Stop {
    double value;
    double coordinate;
    double end;  // Of the coordinates that snap to it.
  };
  const Stop& stop_at(std::size_t axis, double coordinate) const;

  const Space& space_;
  std::vector<bool> unordered_;
  std::vector<std::vector<Stop>> stops_;  // For each axis, rising. None if there are too many.
};

}  // namespace rung
