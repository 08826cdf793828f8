#include "worker/script/weights_pairing.h"

#include <algorithm>
#include <utility>

#include "storage/checkpoints/ranker.h"

namespace rung {
namespace {

// A gap counts as the smaller when the other is this many times as long, and is more than a busy
// machine's hiccup.
constexpr double kClearRatio = 4;
constexpr double kHiccup = 0.05;
constexpr double kLongestProbation = 0.25;
constexpr double kShortestWaitForASave = 0.25;

bool is_clearly_less(double gap, double other) {
  return other > kHiccup && gap * kClearRatio < other;
}

}  // namespace

WeightsPairing::WeightsPairing(const ScriptSpec& spec, double start)
    : spec_(spec),
      order_(!spec.metrics_file.empty()                         ? Order::kUnclear
             : spec.saves == ScriptSpec::Saves::kBeforePrinting ? Order::kBefore
             : spec.saves == ScriptSpec::Saves::kAfterPrinting  ? Order::kAfter
                                                                : Order::kOpen),
      epochs_{{.time = start}} {}

WeightsPairing::Answer WeightsPairing::on_line(std::optional<double> loss, double time,
                                               const std::optional<Save>& save) {
  epochs_.push_back({loss, time});
  if (!save || (order_ == Order::kAfter && latest() == 1)) return {};
  const std::optional<int> epoch = epoch_between_lines(*save);
  return epoch ? keep(*epoch) : Answer{.unclear = true};
}

void WeightsPairing::on_release(double time) {
  const double held = time - std::exchange(epochs_.back().time, time);
  if (on_probation_until_ > 0) on_probation_until_ += held;
}

double WeightsPairing::setup_ends(double time) const {
  if (spec_.saves != ScriptSpec::Saves::kUnstated) return 0;
  const double start = epochs_.front().time;
  return std::min(start + (time - start) / (1 + kClearRatio), time - kHiccup);
}

std::optional<int> WeightsPairing::epoch_between_lines(const Save& save) {
  const int later = latest(), earlier = later - 1;
  if (order_ == Order::kUnclear) return std::nullopt;
  if (spec_.saves != ScriptSpec::Saves::kUnstated)
    return order_ == Order::kBefore ? later : earlier;
  if (save.repeated) {
    lose_order();
    return std::nullopt;
  }
  const double from = epochs_[earlier].time, to = epochs_[later].time;
  if (earlier == 0) {
    order_ = Order::kBefore;
    if (to - save.last > kHiccup)
      on_probation_until_ = to + std::min(kLongestProbation, (to - save.last) / kClearRatio);
    return later;
  }
  const bool near_earlier = is_clearly_less(save.first - from, to - save.first);
  const bool near_later = is_clearly_less(to - save.last, save.last - from);
  if (order_ == Order::kOpen && near_earlier != near_later)
    order_ = near_later ? Order::kBefore : Order::kAfter;
  if (order_ == Order::kOpen && earlier == 1 && !near_later) order_ = Order::kAfter;
  if (order_ == Order::kBefore && !near_earlier) return later;
  if (order_ == Order::kAfter && !near_later) return earlier;
  return std::nullopt;
}

double WeightsPairing::prompt_until() const {
  const double time = epochs_.back().time;
  return time + std::max(kShortestWaitForASave, (time - epochs_[latest() - 1].time) / kClearRatio);
}

std::optional<WeightsPairing::Answer> WeightsPairing::on_settled(const Save& save) {
  const bool stated = spec_.saves == ScriptSpec::Saves::kAfterPrinting;
  const bool follows = order_ == Order::kAfter || (order_ == Order::kOpen && latest() == 1);
  if (latest() == 0 || !follows || (!stated && (save.repeated || save.first > prompt_until())))
    return std::nullopt;
  // A script that saves only at its end may first have gone back to its best weights.
  if (!is_worth_keeping(latest())) return std::nullopt;
  order_ = Order::kAfter;
  return keep(latest());
}

WeightsPairing::Answer WeightsPairing::on_exit(const std::optional<Save>& save) {
  using enum ScriptSpec::Holds;
  const int best = best_epoch();
  if (spec_.holds == kLast || best == latest()) return keep(latest());
  if (spec_.holds == kBest) return best > 0 ? keep(best) : Answer();
  const bool habitual = order_ == Order::kAfter && save && !save->repeated && spec_.can_pause();
  if (habitual) return keep(latest());
  return {.unclear = last_kept_ < best};
}

double WeightsPairing::wait_until() const {
  if (latest() == 1 && order_ == Order::kBefore) return on_probation_until_;
  const bool follows = order_ == Order::kAfter || (order_ == Order::kOpen && latest() == 1);
  return follows && is_worth_keeping(latest()) ? prompt_until() : 0;
}

bool WeightsPairing::retracts_first_answer(double time) {
  if (latest() != 1 || time >= on_probation_until_) return false;
  on_probation_until_ = 0;
  last_kept_ = 0;
  best_kept_.reset();
  lose_order();
  return true;
}

// A script may write its best weights again at every epoch. So unless it is known to hold the last,
// or a pause needs them, only a save that could be a new best is kept; that is also all that `best`
// wants.
bool WeightsPairing::is_worth_keeping(int epoch) const {
  using enum ScriptSpec::Holds;
  if (epoch <= last_kept_) return false;
  if (spec_.holds == kLast || (spec_.holds == kUnstated && spec_.can_pause())) return true;
  const std::optional<double> loss = epochs_[epoch].loss;
  if (!loss || Ranker::displaces(best_kept_, loss)) return false;
  return spec_.holds == kUnstated ||
         std::ranges::none_of(epochs_.begin(), epochs_.begin() + epoch, [&](const Epoch& earlier) {
           return Ranker::displaces(earlier.loss, loss);
         });
}

WeightsPairing::Answer WeightsPairing::keep(int epoch) {
  if (!is_worth_keeping(epoch)) return {};
  last_kept_ = epoch;
  if (Ranker::displaces(epochs_[epoch].loss, best_kept_)) best_kept_ = epochs_[epoch].loss;
  return {epoch};
}

int WeightsPairing::best_epoch() const {
  int best = 0;
  for (int epoch = 1; epoch <= latest(); ++epoch) {
    if (Ranker::displaces(epochs_[epoch].loss, epochs_[best].loss)) best = epoch;
  }
  return best;
}

}  // namespace rung
