#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/random.h"
#include "storage/checkpoints/score.h"

// Ways to compare results that need no scale. All scores must be finite.

namespace rung {

// How many of the scores are better than each. Equal ones share the mean of their places. Meeting
// the constraints comes first. Several objectives are traded off by `weights`, one for each: as
// those vary, every part of the Pareto front comes first in turn (Knowles, ParEGO, 2006).
std::vector<double> places_of(std::span<const Score* const> scores,
                              const std::vector<double>& weights);

// Weights that add up to 1, all such being equally likely. For one objective it draws nothing.
std::vector<double> draw_weights(std::size_t objectives, Random& random);

// The best of any number of results, which are known by their owners' indices. What it holds does
// not depend on the order in which they came.
class Elite {
 public:
  void add(std::size_t owner, const Score& score);

  // Up to `most` owners: the best, or for several objectives those from all along the front.
  std::vector<std::size_t> owners(std::size_t most) const;

 private:
  struct Entry {
    Score score;
    std::size_t owner;

    bool operator<(const Entry& other) const;
  };

  std::vector<Entry> entries_;  // Sorted.
};

}  // namespace rung
