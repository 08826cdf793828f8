#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "scheduler/search/models/evidence.h"
#include "scheduler/search/score_ranks.h"

namespace rung {

// What has become of each trial so far. It does not depend on the order of the results, and
// neither adding one nor drawing a sample gets slower as it grows.
class History {
 public:
  // Results are compared within stages, and each doubling of the epochs begins one. So ASHA's rungs
  // are stages, and a policy with thousands of milestones still has few.
  using Stage = int;

  struct Trial {
    struct Result {
      int epoch;
      Score score;  // Finite.
    };

    Row row;                          // Empty if none of its values is known.
    bool is_approximate = false;      // The row is only the nearest to what was trained.
    bool is_spoilt = false;           // It failed or diverged.
    std::map<Stage, Result> results;  // The latest in each.

    bool is_pending() const { return !is_spoilt && results.empty(); }
  };

  // Trials are known by their indices, which count from 0.
  void add_trial(Trial trial) { trials_.push_back(std::move(trial)); }
  void place(std::size_t trial, Row row, bool is_approximate) {
    trials_.at(trial).row = std::move(row);
    trials_[trial].is_approximate = is_approximate;
  }
  void add_result(std::size_t trial, int epoch, const Score& score);
  void spoil(std::size_t trial) { trials_.at(trial).is_spoilt = true; }

  std::size_t size() const { return trials_.size(); }
  // 0 until there is a result.
  std::size_t objectives() const { return objectives_; }

  // Up to `most` of the trials before `end` that have a row and are not pending, oldest first: the
  // best of each stage, the newest, and others from all over.
  std::vector<const Trial*> sample(std::size_t end, std::size_t most) const;
  // The rows of up to `most` of the newest trials that are pending.
  std::vector<Row> pending(std::size_t most) const;

 private:
  std::vector<Trial> trials_;
  std::map<Stage, Elite> elites_;
  std::size_t objectives_ = 0;
};

}  // namespace rung
