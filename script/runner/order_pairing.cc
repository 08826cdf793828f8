#include "script/runner/order_pairing.h"

#include <algorithm>
#include <cmath>

namespace rung {

OrderPairing::OrderPairing(ScriptSpec::Saves stated, bool resumes)
    : is_stated_(stated != ScriptSpec::Saves::kUnstated),
      resumes_(resumes),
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

// The habits must have advanced to `epoch`.
OrderPairing::Answer OrderPairing::answer_for(const std::optional<Save>& save, int epoch) {
  std::erase_if(habits_, [&](const Habit& habit) {
    return save ? !habit.may_save || save->is_repeated : !habit.may_skip;
  });
  if (is_stated_ || !habits_.empty()) return {save ? std::optional(epoch) : std::nullopt};
  lose_order();
  return {.is_mistaken = true};
}

OrderPairing::Answer OrderPairing::on_line(const Metrics& metrics,
                                           const std::optional<Save>& save) {
  if (side_ == Side::kNeither) return {};
  if (side_ == Side::kOpen) side_ = save ? Side::kBefore : Side::kAfter;
  if (++lines_ == 1 && !resumes_) {
    for (const auto& [name, value] : metrics) {
      for (const double sign : {1, -1}) habits_.push_back({name, sign});
    }
  }
  const Answer of_earlier =
      side_ == Side::kAfter && lines_ > 1 ? answer_for(save, lines_ - 1) : Answer();
  for (Habit& habit : habits_) habit.advance(metrics);
  return side_ == Side::kBefore ? answer_for(save, lines_) : of_earlier;
}

bool OrderPairing::expects_a_save() const {
  return side_ == Side::kAfter && lines_ > 0 &&
         (is_stated_ || std::ranges::any_of(habits_, &Habit::may_save));
}

// If the end does not fit, the start may have been the exception: a save of untrained weights, or a
// line before any training.
OrderPairing::Answer OrderPairing::on_exit(const std::optional<Save>& save) {
  if (side_ == Side::kAfter && lines_ > 0) return answer_for(save, lines_);
  return {.is_mistaken = side_ == Side::kBefore && save && !is_stated_};
}

}  // namespace rung
