#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "scheduler/search/parzen.h"
#include "scheduler/search/searcher.h"
#include "scheduler/search/space.h"

namespace rung {

// The tree-structured Parzen estimator (Bergstra et al., NeurIPS 2011): of a few candidates drawn
// near the good trials, it takes the one most likely to be among them rather than among the rest.
//
// The good trials are the best at the highest rung that has enough results. The rest include those
// that failed, diverged or were left at a lower rung, and those still running, which keeps parallel
// slots apart. Both groups are bounded, so a suggestion costs no more as a sweep grows.
class TpeSearcher : public Searcher {
 public:
  // `opening` suggests the first `given` trials, and others until there are results to learn from.
  TpeSearcher(const Space& space, std::uint64_t seed, std::unique_ptr<Searcher> opening,
              std::int64_t given);

  Json suggest(std::int64_t trial) override;

  bool learns() const override { return true; }
  void on_start(std::int64_t trial, const Json& config) override;
  void on_result(std::int64_t trial, int epoch, double loss) override;
  void on_failure(std::int64_t trial) override;

 private:
  struct Trial {
    Positions positions;
    bool spoilt = false;  // Never among the good, whatever its results.
  };

  bool was_tried(const Json& config) const;
  // The opening's suggestion, or if that has been tried any other, as long as there is one.
  Json unguided(std::int64_t trial);
  // Best first; empty if no rung has enough results.
  std::vector<std::int64_t> good_trials() const;
  std::vector<ParzenDensity::Kernel> kernels_of_good(const std::vector<std::int64_t>& good) const;
  std::vector<ParzenDensity::Kernel> kernels_of_rest(const std::vector<std::int64_t>& good) const;

  const Space& space_;
  std::uint64_t seed_;
  std::unique_ptr<Searcher> opening_;
  std::int64_t given_;
  std::optional<std::int64_t> size_ = space_.size();
  std::vector<Trial> trials_;  // By id.
  std::set<Positions> tried_;
  std::map<int, std::set<std::pair<double, std::int64_t>>> rungs_;  // Losses and ids, by epoch.
};

}  // namespace rung
