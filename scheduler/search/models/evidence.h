#pragma once

#include <cstddef>
#include <vector>

namespace rung {

// A configuration as models see it. An ordered coordinate lies in [0, 1]; an unordered one is a
// whole number, and any two of those are 1 apart.
using Row = std::vector<double>;

// What a model learns from.
struct Evidence {
  struct Case {
    Row row;
    double target = 0;  // Less is better. Targets have about mean 0 and variance 1.
    double doubt = 0;   // The variance of the target, if it is itself a guess.

    bool operator==(const Case&) const = default;
  };

  std::vector<bool> unordered;  // For each coordinate.
  std::vector<Case> cases;      // Oldest first.

  // The indices of the cases, best first.
  std::vector<std::size_t> order() const;
  // At most `most` cases: a third each of the best, of the newest, and from all over the rest.
  Evidence thinned(std::size_t most) const;

  bool operator==(const Evidence&) const = default;
};

// What a model expects of a row's target.
struct Belief {
  double mean = 0;
  double deviation = 0;
};

}  // namespace rung
