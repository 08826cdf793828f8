#pragma once

#include <memory>
#include <vector>

#include "storage/checkpoints/layout.h"
#include "storage/checkpoints/score.h"

namespace rung {

// The results at one rung, in order of merit. Of n results the best floor(n / reduction_factor)
// lead, unless they are not finite. So does any that ties with one of them. Of equals, the earlier
// is listed first.
//
// With several objectives the order is that of non-dominated sorting: front by front, and within a
// front the ends first and then those with the most room around them.
class Leaderboard {
 public:
  static std::unique_ptr<Leaderboard> make(std::size_t objectives, int reduction_factor);

  virtual ~Leaderboard() = default;

  // Each trial at most once. It is not waiting.
  virtual void add(TrialId trial, const Score& score) = 0;
  // From now on this many lead, whatever the number of results.
  virtual void set_quota(std::size_t leaders) = 0;
  // The rest need a trial that was added.
  virtual void set_waiting(TrialId trial, bool waiting) = 0;
  virtual bool leads(TrialId trial) const = 0;
  // Whether it comes first, or ties with the one that does.
  virtual bool is_best(TrialId trial) const = 0;

  // The leaders that wait, best first, up to `most`.
  virtual std::vector<TrialId> waiting_leaders(std::size_t most) const = 0;
  // The trials with a finite result, best first, up to `most`.
  virtual std::vector<TrialId> best(std::size_t most) const = 0;
  virtual std::size_t size() const = 0;
};

// For several objectives. Adding a result costs O(n) at worst; with one objective, O(log n).
std::unique_ptr<Leaderboard> make_pareto_leaderboard(int reduction_factor);

}  // namespace rung
