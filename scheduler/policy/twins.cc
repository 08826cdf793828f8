#include "scheduler/policy/twins.h"

namespace rung {
namespace {

// With fewer at a rung, it may be too early for any value to matter.
constexpr int kFewestDistinctCurves = 3;

}  // namespace

bool Twins::add(const RungResult& result) {
  if (!result.score.is_finite()) return false;
  Curve& curve = curves_[result.trial];
  const auto before = continuations_.find(curve);
  curve.insert(curve.end(), result.score.losses.begin(), result.score.losses.end());
  curve.push_back(result.score.excess);
  if (before == continuations_.end() && curve.front() == result.score.loss()) return false;
  if (continuations_.try_emplace(curve).second) {
    ++distinct_[result.epoch];
    if (before != continuations_.end() && ++before->second > 1) has_counterexample_ = true;
    return false;
  }
  has_proof_ = has_proof_ || result.epoch == last_epoch_;
  return has_proof_ && !has_counterexample_ && distinct_[result.epoch] >= kFewestDistinctCurves;
}

}  // namespace rung
