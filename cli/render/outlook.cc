#include "cli/render/outlook.h"

#include <fmt/ranges.h>
#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "cli/render/display.h"
#include "cli/render/sweep_text.h"
#include "scheduler/progress/laggards.h"
#include "scheduler/simulation/estimate.h"

namespace rung::cli {

std::string cost_text(const SweepSpec& spec) {
  if (spec.is_open_ended()) {
    const bool stops = spec.policy->milestones().size() > 1;
    return fmt::format("Each trial runs until the script ends{}\n",
                       stops ? ", unless it is stopped early" : "");
  }
  const std::int64_t unstopped = spec.trials * spec.max_epochs();
  const std::vector<int>& milestones = spec.policy->milestones();
  const std::vector<int> shown = spec.policy->milestones_to_show();
  const std::string_view name = spec.policy->milestone_name();
  std::string text =
      fmt::format("{:c}{}s at epochs {}{}\n", std::toupper(name[0]), name.substr(1),
                  fmt::join(shown, ", "), shown == milestones ? "" : ", and others between");
  const CostEstimate estimate = estimate_cost(spec.policy, spec.trials);
  if (milestones.size() == 1) {
    text += fmt::format("Expect {} in all\n", counted(unstopped, "epoch"));
  } else {
    text += fmt::format("Expect about {:.0f} epochs in all, against {} without early stopping\n",
                        estimate.epochs, unstopped);
    std::vector<double> trials;
    for (std::size_t i = 0; i < milestones.size(); ++i) {
      if (std::ranges::binary_search(shown, milestones[i])) trials.push_back(estimate.trials[i]);
    }
    text += fmt::format("Trials that reach each {}: about {:.0f}\n", name, fmt::join(trials, ", "));
  }
  const std::optional<std::int64_t>& limit = spec.limits.total_epochs;
  if (limit && static_cast<double>(*limit) < estimate.epochs) {
    text += fmt::format("limits.total_epochs will end the sweep sooner, after {}\n", *limit);
  } else if (spec.patience || spec.target || spec.limits.time) {
    text += "Patience, a target or a time limit may save some of them\n";
  }
  return text;
}

std::string status_text(const Catalog& catalog, const SweepFolder& folder,
                        const SweepStatus& status) {
  const SweepProgress& progress = status.progress;
  std::string text =
      fmt::format("Sweep {}: {}{}{}\n{} of {}: {}; {} trained\n", catalog.settings().name,
                  name_of(progress.state), progress.note.empty() ? "" : "; ", progress.note,
                  catalog.trial_count(), counted(catalog.settings().trials, "trial"),
                  states_text(status.trials), counted(progress.epochs, "epoch"));
  const SweepSpec spec = stored_spec(catalog);
  if (status.live) {
    text += fmt::format("Done: {}\n", forecast_text(forecast(catalog, spec, status)));
  }
  for (const int epoch : spec.policy->milestones_to_show()) {
    if (results_at(status, epoch) == 0) continue;
    text += fmt::format("  {} at epoch {}: {}\n", spec.policy->milestone_name(), epoch,
                        counted(results_at(status, epoch), "result"));
  }
  for (const JobRecord& job : status.jobs) {
    text += fmt::format("Job {}\n", job_text(job));
  }
  for (const Laggard& laggard : find_laggards(catalog, status, wall_seconds())) {
    text += fmt::format("Note: {}\n", describe(laggard));
  }
  const Ranking best = rank_trials(catalog, folder, {catalog.objective()});
  print_notes(best.notes);
  if (!best.trials.empty()) text += best_text(best.trials[0], catalog.objective(), folder);
  if (!status.live && progress.state != SweepState::kFinished) {
    text += fmt::format("To continue: rung resume {}\n", path_argument(folder.root()));
  }
  return text;
}

}  // namespace rung::cli
