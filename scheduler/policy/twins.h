#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "storage/catalog/records.h"

namespace rung {

// Notices a trial that is another under a different name, as when a program ignores or rounds a
// value. Pure.
//
// Equal results are no proof: curves may be flat, or begin alike and part later. So a trial counts
// as a twin only once two others have had the same curve to the end, and for as long as no two that
// would have counted have parted.
class Twins {
 public:
  explicit Twins(int last_epoch) : last_epoch_(last_epoch) {}

  // Whether the trial's results so far are a twin's. Each trial gives those of every rung, in
  // order.
  bool add(const RungResult& result);

 private:
  using Curve = std::vector<double>;

  int last_epoch_;
  std::unordered_map<TrialId, Curve> curves_;
  std::map<Curve, int> continuations_;  // Of each curve that is not flat: how many different ones.
  std::map<int, int> distinct_;         // By epoch, how many of those curves end there.
  bool has_proof_ = false;
  bool has_counterexample_ = false;
};

}  // namespace rung
