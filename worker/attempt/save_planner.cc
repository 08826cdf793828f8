#include "worker/attempt/save_planner.h"

#include <algorithm>

namespace rung {

SavePlanner::SavePlanner(Criteria criteria, int every, const v1::Start& start)
    : criteria_(std::move(criteria)), every_(every) {
  for (const v1::Measured& held : start.held()) {
    held_.push_back({{.epoch = held.epoch()}, {held.metrics().begin(), held.metrics().end()}});
  }
}

SavePlanner::Need SavePlanner::need_of(int epoch, int until, Metrics metrics) {
  if (saves_every_epoch()) return Need::kSave;
  held_.push_back({{.epoch = epoch}, std::move(metrics)});
  const bool is_best =
      std::ranges::any_of(criteria_.indexed(), [&](const SweepObjective& objective) {
        const Ranker ranker(criteria_, objective);
        return !ranker.is_by_last() && ranker.best_of(held_) == &held_.back();
      });
  if (is_best || epoch >= until || epoch % every_ == 0) {
    apply_retention(held_, criteria_);
    return Need::kSave;
  }
  held_.pop_back();
  return criteria_.by_last ? Need::kIfLast : Need::kNone;
}

}  // namespace rung
