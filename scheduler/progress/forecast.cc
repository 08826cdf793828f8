#include "scheduler/progress/forecast.h"

#include <algorithm>

namespace rung {
namespace {

double epochs_to_come(const Catalog& catalog, const SweepSpec& spec, const SweepStatus& status) {
  const PolicyPlan& plan = *spec.policy;
  const std::vector<int>& milestones = plan.milestones();
  // Trials that end by themselves do so at about the same epoch.
  const double length = catalog.typical_length().value_or(milestones.back());
  const auto between = [length](double from, double to) {
    return std::max(0.0, std::min(to, length) - from);
  };
  double epochs = 0;
  std::map<int, std::int64_t> under_way;  // By the milestone that they will reach next.
  for (const TrialRecord& trial : catalog.trials_short_of_goal()) {
    if (trial.given || catalog.origin(trial.id).repeat > 0) {
      epochs += std::max(1.0, between(trial.epochs, trial.given ? milestones.back() : trial.goal));
      continue;
    }
    const auto next = std::ranges::upper_bound(milestones, trial.epochs);
    const int goal = next == milestones.end() ? trial.goal : *next;
    epochs += trial.requested ? goal - trial.epochs : std::max(1.0, between(trial.epochs, goal));
    ++under_way[goal];
  }
  const std::int64_t wanted =
      plan.breeding() != nullptr ? plan.breeding()->population : catalog.settings().trials;
  double arrivals = 0;  // At the previous milestone, in the end.
  for (std::size_t i = 0; i < milestones.size(); ++i) {
    const int epoch = milestones[i];
    const auto certain = static_cast<double>(results_at(status, epoch) + under_way[epoch]);
    const double entering =
        i == 0 ? static_cast<double>(std::max<std::int64_t>(0, wanted - catalog.drawn_count()))
               : std::max(0.0, plan.expected_to_pass(i - 1, arrivals) - certain);
    epochs += entering * between(i == 0 ? 0 : milestones[i - 1], epoch);
    arrivals = certain + entering;
  }
  // Of those that get through their first repeat, about a third stay in a race.
  const double repeated = spec.drops_repeats ? std::max(1.0, arrivals / 3) : arrivals;
  const double repeats = repeated * (spec.criteria.repeats.value_or(1) - 1) -
                         static_cast<double>(catalog.trial_count() - catalog.configuration_count());
  return epochs + std::max(0.0, repeats) * length;
}

}  // namespace

std::int64_t results_at(const SweepStatus& status, int epoch) {
  const auto count = status.rung_counts.find(epoch);
  return count == status.rung_counts.end() ? 0 : count->second;
}

std::vector<int> milestones_shown(const SweepSpec& spec, const SweepStatus& status) {
  std::vector<int> shown = spec.policy->milestones_to_show();
  if (!spec.is_open_ended()) return shown;
  std::erase_if(shown, [&](int epoch) { return results_at(status, epoch) == 0; });
  return shown.empty() ? std::vector{1} : shown;
}

Forecast forecast(const Catalog& catalog, const SweepSpec& spec, const SweepStatus& status) {
  const SweepProgress& progress = status.progress;
  Forecast result{.done = 1, .elapsed = std::max(0.0, status.now - progress.started)};
  if (progress.state == SweepState::kFinished) return result;

  const auto trained = static_cast<double>(progress.epochs);
  if (spec.is_open_ended() && !catalog.typical_length()) return {.elapsed = result.elapsed};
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
