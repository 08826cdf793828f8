#pragma once

#include <utility>
#include <vector>

namespace rung {

// How good one result is, in the terms that policies and searchers compare. A Ranker makes these.
struct Score {
  // A lone loss is the usual score, so it converts.
  Score(double loss = 0) : losses{loss} {}  // NOLINT(google-explicit-constructor)
  Score(std::vector<double> each, double over) : losses(std::move(each)), excess(over) {}

  // The loss of the sweep's own metric.
  double loss() const { return losses.front(); }
  bool is_finite() const;
  bool is_feasible() const { return excess == 0; }

  // Whether this is nearer to meeting the constraints, or as near, no worse on any objective and
  // better on one. Both must be finite.
  bool dominates(const Score& other) const;
  // The order for when only one can win: by excess, then by each loss in turn. Both must be finite.
  bool precedes(const Score& other) const;

  std::vector<double> losses;  // One for each objective; less is better. Any may be non-finite.
  double excess = 0;           // How far the constraints are broken. It is finite.
};

}  // namespace rung
