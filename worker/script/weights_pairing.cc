#include "worker/script/weights_pairing.h"

#include <algorithm>

#include "storage/checkpoints/ranker.h"

namespace rung {
namespace {

// A gap counts as the smaller when the other is this many times as long, and is more than a busy
// machine's hiccup.
constexpr double kClearRatio = 4;
constexpr double kHiccup = 0.05;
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

void WeightsPairing::on_release(double time) { epochs_.back().time = time; }

bool WeightsPairing::is_setup(const Save& save, double time) const {
  return spec_.saves == ScriptSpec::Saves::kUnstated && time - save.last > kHiccup;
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
  if (earlier == 0) {
    order_ = Order::kBefore;
    return later;
  }
  const double from = epochs_[earlier].time, to = epochs_[later].time;
  const double since_earlier = save.first - from, until_later = to - save.last;
  const bool near_earlier = is_clearly_less(since_earlier, to - save.first);
  const bool near_later = is_clearly_less(until_later, save.last - from);
  if (order_ == Order::kOpen && near_earlier != near_later)
    order_ = near_later ? Order::kBefore : Order::kAfter;
  if (order_ == Order::kOpen && earlier == 1 && since_earlier < kHiccup) order_ = Order::kAfter;
  if (order_ == Order::kBefore && (near_later || until_later < kHiccup)) return later;
  if (order_ == Order::kAfter && (near_earlier || since_earlier < kHiccup)) return earlier;
  return std::nullopt;
}

bool WeightsPairing::expects_a_save_to_follow() const {
  const bool follows = order_ == Order::kAfter || (order_ == Order::kOpen && latest() == 1);
  return latest() > 0 && follows && is_worth_keeping(latest());
}

double WeightsPairing::prompt_until() const {
  const double time = epochs_.back().time;
  // The first epoch's length includes the script's start.
  const double length = latest() > 1 ? time - epochs_[latest() - 1].time : 0;
  return time + std::max(kHiccup, length / (1 + kClearRatio));
}

std::optional<WeightsPairing::Answer> WeightsPairing::on_settled(const Save& save) {
  if (!expects_a_save_to_follow()) return std::nullopt;
  const bool stated = spec_.saves == ScriptSpec::Saves::kAfterPrinting;
  if (!stated && (save.repeated || save.first > prompt_until())) return std::nullopt;
  order_ = Order::kAfter;
  return keep(latest());
}

WeightsPairing::Answer WeightsPairing::on_exit(double saved, const std::optional<Save>& save) {
  using enum ScriptSpec::Holds;
  const int best = best_epoch();
  if (spec_.holds == kLast) return keep(latest());
  if (spec_.holds == kBest) return best > 0 ? keep(best) : Answer();
  // Weights saved at the end may be the last or the best, so they are certain only if those are the
  // same.
  const double end = epochs_.back().time, length = end - epochs_[latest() - 1].time;
  const double leeway = std::min(length / 2, std::max(2 * kHiccup, length / (1 + kClearRatio)));
  const bool saved_at_the_end = save || latest() == 1 || saved > end - leeway;
  const bool habitual = order_ == Order::kAfter && save && !save->repeated && spec_.can_pause();
  if (habitual || (best == latest() && saved_at_the_end)) return keep(latest());
  return {.unclear = last_kept_ < best};
}

double WeightsPairing::wait_until() const {
  if (!expects_a_save_to_follow()) return 0;
  return std::max(prompt_until(), epochs_.back().time + kShortestWaitForASave);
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
