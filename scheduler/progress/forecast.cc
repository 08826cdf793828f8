#include "scheduler/progress/forecast.h"

#include <algorithm>

#include "base/event_loop.h"

namespace rung {
namespace {

double epochs_to_come(const Catalog& catalog, const SweepSpec& spec, const SweepStatus& status) {
  const std::vector<int>& rungs = spec.policy.rungs;
  double epochs = 0;
  std::map<int, std::int64_t> under_way;  // By the rung that they will reach next.
  Rows row = catalog.database().query(
      "SELECT epochs, goal FROM trials WHERE state IN ('pending', 'running')");
  while (row.next()) {
    const auto next = std::ranges::upper_bound(rungs, row.small_integer(0));
    const int goal = next == rungs.end() ? row.small_integer(1) : *next;
    epochs += std::max(0, goal - row.small_integer(0));
    ++under_way[goal];
  }
  std::int64_t entering = catalog.settings().trials - catalog.trial_count();
  int previous = 0;
  std::int64_t below = 0;  // The results that the previous rung will have in the end.
  for (const int rung : rungs) {
    const std::int64_t certain = results_at(status, rung) + under_way[rung];
    if (previous > 0) {
      entering = std::max<std::int64_t>(1, below / spec.policy.reduction_factor) - certain;
    }
    entering = std::max<std::int64_t>(0, entering);
    epochs += static_cast<double>(entering) * (rung - previous);
    below = certain + entering;
    previous = rung;
  }
  return epochs;
}

}  // namespace

std::int64_t results_at(const SweepStatus& status, int epoch) {
  const auto count = status.rung_counts.find(epoch);
  return count == status.rung_counts.end() ? 0 : count->second;
}

Forecast forecast(const Catalog& catalog, const SweepSpec& spec, const SweepStatus& status) {
  const SweepProgress& progress = status.progress;
  const double now = status.live ? wall_seconds() : progress.updated;
  Forecast result{.done = 1, .elapsed = std::max(0.0, now - progress.started)};
  if (progress.state == SweepState::kFinished) return result;

  const auto trained = static_cast<double>(progress.epochs);
  double left = epochs_to_come(catalog, spec, status);
  if (status.live && spec.limits.total_epochs) {
    left = std::min(left, static_cast<double>(*spec.limits.total_epochs) - trained);
  }
  left = std::max(left, 1.0);
  result.done = trained / (trained + left);

  const double recent = trained - static_cast<double>(progress.epochs_at_start);
  if (!status.live || recent <= 0) return result;
  result.seconds_left = left * result.elapsed / recent;
  if (spec.limits.time) {
    result.seconds_left =
        std::min(*result.seconds_left, std::max(0.0, *spec.limits.time - result.elapsed));
  }
  return result;
}

}  // namespace rung
