#include "worker/script/order_pairing.h"

#include <algorithm>
#include <cmath>

namespace rung {

OrderPairing::OrderPairing(ScriptSpec::Saves stated, bool resumes)
    : is_stated_(stated != ScriptSpec::Saves::kUnstated),
      is_best_unknown_(resumes),
      side_(!is_stated_                                    ? Side::kOpen
            : stated == ScriptSpec::Saves::kBeforePrinting ? Side::kBefore
                                                           : Side::kAfter),
      habits_(1) {}

void OrderPairing::Habit::advance(const Metrics& metrics) {
  if (metric.empty()) return;
  const auto found = metrics.find(metric);
  const double loss = found == metrics.end() ? std::nan("") : sign * found->second;
  may_save = !std::isnan(loss) && (!best || loss <= *best);
  may_skip = !may_save || best == loss;
  if (may_save) best = loss;
}

bool OrderPairing::explains(const Habit& habit, const std::optional<Save>& save) const {
  if (save) return habit.may_save && !save->is_repeated;
  return habit.may_skip || (is_best_unknown_ && !habit.metric.empty());
}

bool OrderPairing::any_fits(Side side) const {
  return std::ranges::any_of(habits_,
                             side == Side::kBefore ? &Habit::fits_before : &Habit::fits_after);
}

OrderPairing::Answer OrderPairing::give_up() {
  side_ = Side::kNeither;
  return {.is_mistaken = true};
}

OrderPairing::Answer OrderPairing::on_line(const Metrics& metrics,
                                           const std::optional<Save>& save) {
  if (side_ == Side::kNeither) return {};
  if (++lines_ == 1) {
    for (const auto& [name, value] : metrics) {
      for (const double sign : {1, -1}) habits_.push_back({name, sign});
    }
    if (side_ == Side::kOpen) side_ = save ? Side::kBefore : Side::kAfter;
  }
  for (Habit& habit : habits_) {
    if (lines_ > 1) habit.fits_after = habit.fits_after && explains(habit, save);
    habit.advance(metrics);
    if (lines_ > 1) habit.fits_before = habit.fits_before && explains(habit, save);
  }
  if (!is_stated_) {
    // After a resume, a gap without a save does not tell the side, and nor does a later save.
    const bool is_unplaced =
        is_best_unknown_ && lines_ > 2 && save && any_fits(Side::kBefore) && side_ == Side::kAfter;
    if (!any_fits(side_) || (save && save->is_repeated) || is_unplaced) return give_up();
  }
  is_best_unknown_ = is_best_unknown_ && !save;
  const int epoch = side_ == Side::kBefore ? lines_ : lines_ - 1;
  return {save && epoch > 0 ? std::optional(epoch) : std::nullopt};
}

bool OrderPairing::expects_a_save() const {
  const auto saves = [](const Habit& habit) { return habit.fits_after && habit.may_save; };
  return side_ == Side::kAfter && lines_ > 0 && (is_stated_ || std::ranges::any_of(habits_, saves));
}

OrderPairing::Answer OrderPairing::on_exit(const std::optional<Save>& save) {
  if (side_ == Side::kNeither || lines_ == 0) return {};
  if (is_stated_) return {save && side_ == Side::kAfter ? std::optional(lines_) : std::nullopt};
  for (Habit& habit : habits_) {
    habit.fits_after = habit.fits_after && explains(habit, save);
    habit.fits_before = habit.fits_before && !save;
  }
  if (any_fits(side_)) return {save ? std::optional(lines_) : std::nullopt};
  // The end does not fit. If it fits the other side, the start may have been the exception: a save
  // of untrained weights, or a line before any training.
  return any_fits(side_ == Side::kBefore ? Side::kAfter : Side::kBefore) ? give_up() : Answer();
}

}  // namespace rung
