#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "scheduler/search/parzen.h"
#include "scheduler/search/score_ranks.h"
#include "scheduler/search/searcher.h"
#include "scheduler/search/space.h"
#include "scheduler/search/tried_points.h"

namespace rung {

// The tree-structured Parzen estimator (Bergstra et al., NeurIPS 2011): of a few candidates drawn
// near the good trials, it takes the one most likely to be among them rather than among the rest.
//
// The good trials are the best at the highest rung that has enough results. The rest include those
// that failed, diverged or were left at a lower rung, and those still running, which keeps parallel
// slots apart. Both groups are bounded, so a suggestion costs no more as a sweep grows.
// With several objectives, each suggestion trades them off in another way.
class TpeSearcher : public Searcher {
 public:
  // `opening` suggests the first `given` trials, and others until there are results to learn from.
  TpeSearcher(const Space& space, std::uint64_t seed, std::unique_ptr<Searcher> opening,
              std::int64_t given);

  Json suggest(std::int64_t trial) override;

  void on_precedent(const Precedent& precedent) override;

  void on_start(std::int64_t trial, const Json& config) override;
  void on_excluded(const Json& config) override { tried_.add(space_.place(config).point); }
  void on_result(std::int64_t trial, int epoch, const Score& score) override;
  void on_failure(std::int64_t trial) override;

 private:
  struct Trial {
    Positions positions;
    bool spoilt = false;  // Never among the good, whatever its results.
  };

  struct Rung {
    std::set<std::tuple<double, double, std::int64_t>> order;  // Excesses, losses and indices.
    std::size_t inherited = 0;                                 // How many are precedents'.
    // Only with several objectives.
    std::map<std::int64_t, Score> scores;
    Elite front;
  };

  void add_result(std::int64_t index, int epoch, const Score& score);
  // The opening's suggestion, or if that has been tried any other, as long as there is one.
  Json unguided(std::int64_t trial);
  // Indices, best first; empty if no rung has enough results.
  std::vector<std::int64_t> good_trials(Random& random) const;
  std::vector<std::int64_t> best_of(const Rung& rung, Random& random) const;
  std::vector<ParzenDensity::Kernel> kernels_of_good(const std::vector<std::int64_t>& good) const;
  std::vector<ParzenDensity::Kernel> kernels_of_rest(const std::vector<std::int64_t>& good) const;

  const Space& space_;
  std::uint64_t seed_;
  std::unique_ptr<Searcher> opening_;
  std::int64_t given_;
  std::vector<Trial> trials_;  // The precedents, and then the trials by id.
  std::int64_t precedents_ = 0;
  TriedPoints tried_{space_, seed_};
  std::map<int, Rung> rungs_;  // By epoch.
};

}  // namespace rung
