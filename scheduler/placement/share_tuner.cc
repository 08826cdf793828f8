#include "scheduler/placement/share_tuner.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace rung {
namespace {

using Costs = std::map<TrialId, Moments>;

constexpr double kGainPerDoubling = 1.05;  // With less, a wider level is not worth its memory.
constexpr double kGainToSkipLevel = 1.5;   // With more, the next level is sure to gain too.
constexpr double kGainBeyondDoubt = 1.8;   // With more, first epochs are evidence enough.
constexpr double kGpuSecondsToMeasure = 0.2;
constexpr double kSecondsToWaitAlone = 30;  // For a first epoch, which may take hours.
constexpr double kSecondsToOutweighStart = 10;
constexpr int kWidthUnmeasured = 4;
constexpr int kMostPercentOfAnIdleGpu = 50;
constexpr int kLevelOfAnIdleGpu = 4;
constexpr int kHighestLevel = 10;
constexpr std::size_t kMostTrialsPerLevel = 64;
constexpr int kRoundsBeforeSecondLook = 8;

// Whether it alone says how fast trials get on. Others count only if their attempt has no better.
bool is_sample(const ShareTuner::Epoch& epoch) {
  return epoch.is_first ? epoch.cost > kSecondsToOutweighStart : !epoch.is_doubtful;
}

Moments log_costs(const Costs& costs) {
  Moments logs;
  for (const auto& [trial, cost] : costs) logs.add(std::log(cost.mean()));
  return logs;
}

// What an epoch costs at one level, as a multiple of its cost at another.
std::optional<double> cost_ratio(const Costs& from, const Costs& to) {
  if (from.empty() || to.empty()) return std::nullopt;
  Moments paired;
  for (const auto& [trial, cost] : to) {
    if (from.contains(trial)) paired.add(std::log(cost.mean() / from.at(trial).mean()));
  }
  if (paired.count() > 0) return std::exp(paired.mean());
  // Sharing seldom loses much and often gains a lot, so it gets the benefit of the doubt.
  const Moments before = log_costs(from), after = log_costs(to);
  const Moments& most = before.count() > after.count() ? before : after;
  const double spread = most.count() > 1 ? most.sample_deviation() : 0;
  const double error = spread * std::sqrt(1. / static_cast<double>(before.count()) +
                                          1. / static_cast<double>(after.count()));
  return std::exp(after.mean() - before.mean() - error);
}

}  // namespace

ShareTuner::Level& ShareTuner::level_of(const Epoch& epoch) {
  return levels_[static_cast<int>(std::lround(std::log2(epoch.seconds / epoch.cost)))];
}

void ShareTuner::on_alone(int busy_percent) {
  busiest_alone_ = std::max(busiest_alone_, busy_percent);
  // The GPU is idle while a trial starts.
  knows_how_busy_ = knows_how_busy_ || (has_seen_an_epoch_ && busy_percent > 0);
}

void ShareTuner::on_epoch(const Epoch& epoch) {
  has_seen_an_epoch_ = true;
  if (epoch.cost <= 0 || (epoch.is_doubtful && !epoch.is_first)) return;
  Level& level = level_of(epoch);
  Costs& costs = level.costs.at(epoch.is_first);
  costs[epoch.trial].add(epoch.cost);
  // The earliest trials are the likeliest to have run at other levels too.
  if (costs.size() > kMostTrialsPerLevel)
    costs.erase(std::next(costs.begin(), kMostTrialsPerLevel / 2));
  if (is_sample(epoch)) level.count(epoch);
  choose();
}

void ShareTuner::on_end(int epochs, const Epoch& last) {
  if (last.cost <= 0) return;
  ++attempts_;
  later_epochs_ += epochs - 1;
  if (!is_sample(last)) level_of(last).count(last);
  // A measurement may have been unlucky, or another user's job may have gone since.
  if (has_settled_ &&
      ++attempts_since_settling_ >= (kRoundsBeforeSecondLook << second_looks_ << *level_)) {
    attempts_since_settling_ = 0;
    ++second_looks_;
    levels_.erase(levels_.upper_bound(*level_), levels_.end());
  }
  choose();
}

// Of a whole attempt: its first epoch, and as many later ones as attempts have had.
std::optional<double> ShareTuner::speed_up(const Level& from, const Level& to) const {
  double before = 0, after = 0;
  for (const bool is_first : {false, true}) {
    const auto ratio = cost_ratio(from.costs.at(is_first), to.costs.at(is_first));
    if (!ratio) continue;
    const double cost = std::exp(log_costs(from.costs.at(is_first)).mean()) *
                        (is_first ? 1 : later_epochs_ / attempts_);
    before += cost;
    after += cost * *ratio;
  }
  return after > 0 ? std::optional(before / after) : std::nullopt;
}

void ShareTuner::choose() {
  std::set<int> measured;
  int best = 0;
  double gain = 0;  // For each doubling, on the way to `best`.
  for (const auto& [number, level] : levels_) {
    const auto is_enough = [number](std::int64_t count) { return 2 * count >= (1 << number); };
    const bool is_known = is_enough(level.samples) && level.gpu_seconds >= kGpuSecondsToMeasure;
    if (measured.empty()) {
      if (!is_known) continue;
      best = number;
    } else {
      const auto speed = speed_up(levels_.at(best), level);
      const double each = std::pow(speed.value_or(0), 1. / (number - best));
      const bool is_evident = each > kGainBeyondDoubt && is_enough(std::ssize(level.costs[1]));
      if (!speed || !(is_known || is_evident)) continue;
      if (each > kGainPerDoubling) std::tie(best, gain) = std::pair(number, each);
    }
    measured.insert(number);
  }
  if (measured.empty()) return;
  level_ = best;
  if (best == *measured.rbegin() && (best == 0 || gain > kGainToSkipLevel) && second_looks_ == 0) {
    const bool is_idle = best == 0 && knows_how_busy_ && busiest_alone_ <= kMostPercentOfAnIdleGpu;
    level_ = is_idle ? kLevelOfAnIdleGpu : best + 2;
  } else if (!measured.contains(best + 1)) {
    level_ = best + 1;
  } else if (best > 0 && best == *measured.begin()) {
    level_ = best - 1;
  }
  level_ = std::min(*level_, kHighestLevel);
  has_settled_ = level_ == best;
}

int ShareTuner::width(double waited) const {
  return level_ ? 1 << *level_ : waited < kSecondsToWaitAlone ? 1 : kWidthUnmeasured;
}

}  // namespace rung
