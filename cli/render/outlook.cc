#include "cli/render/outlook.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <algorithm>

#include <cmath>
#include <ctime>
#include <set>
#include "base/lists.h"
#include "base/text.h"
#include "cli/render/display.h"
#include "cli/render/sweep_text.h"
#include "scheduler/progress/advice.h"
#include "scheduler/progress/slow_trials.h"
#include "scheduler/simulation/estimate.h"

namespace rung::cli {

std::string size_text(const SweepSpec& spec) {
  if (const Breeding* breeding = spec.policy->breeding()) {
    return fmt::format("a population of {}", breeding->population);
  }
  const int repeats = spec.criteria.repeats.value_or(1);
  const std::int64_t count = spec.trials + std::ssize(spec.given);
  if (repeats == 1) return counted(count, "trial");
  return fmt::format("{}, {}{} times each", counted(count, "configuration"),
                     spec.drops_repeats ? "up to " : "", repeats);
}

std::string aim_text(const Criteria& criteria) {
  std::vector<std::string> aims, bounds;
  for (const auto& [metric, mode] : criteria.objectives) {
    aims.push_back(fmt::format("{}imise {}", name_of(mode), metric));
  }
  for (const Constraint& constraint : criteria.constraints) bounds.push_back(constraint.text());
  return fmt::format("{}{}{}{}", fmt::join(aims, " and "),
                     criteria.by_last ? " at the last epoch" : "", bounds.empty() ? "" : ", with ",
                     fmt::join(bounds, " and "));
}

std::string precedents_text(const std::vector<PrecedentRecord>& precedents) {
  std::set<std::string> sweeps;
  for (const PrecedentRecord& precedent : precedents) sweeps.insert(precedent.sweep);
  return fmt::format("Learning from {} of {}", counted(std::ssize(precedents), "trial"),
                     joined(transformed(sweeps, path_text)));
}

std::string cost_text(const SweepSpec& spec) {
  const std::vector<int>& milestones = spec.policy->milestones();
  if (spec.is_open_ended()) {
    return fmt::format("Each trial runs until the script ends{}\n",
                       milestones.size() > 1 ? ", unless it is stopped early" : "");
  }
  const Cadence& cadence = spec.cadence;
  const std::vector<int> shown = spec.policy->milestones_to_show();
  const CostEstimate estimate = estimate_cost(spec.policy, spec.trials);
  std::vector<std::int64_t> places;
  std::vector<double> arrivals;
  for (std::size_t i = 0; i < milestones.size(); ++i) {
    if (!std::ranges::binary_search(shown, milestones[i])) continue;
    places.push_back(cadence.due(milestones[i]));
    arrivals.push_back(estimate.trials[i]);
  }
  const std::string_view name = spec.policy->milestone_name();
  std::string text =
      fmt::format("{:c}{}s at {}s {}{}\n", std::toupper(name[0]), name.substr(1), cadence.unit(),
                  fmt::join(places, ", "), shown == milestones ? "" : ", and others between");

  const std::int64_t whole = cadence.due(spec.max_epochs());
  const int more_repeats = spec.criteria.repeats.value_or(1) - 1;
  if (const Breeding* breeding = spec.policy->breeding()) {
    text += fmt::format("Expect {} in all, and {} bred from others\n",
                        counted(breeding->population * whole, cadence.unit()),
                        counted(breeding->children, "trial"));
  } else if (milestones.size() == 1) {
    const int runs = spec.drops_repeats ? 1 : 1 + more_repeats;
    text += fmt::format("Expect {} in all\n", counted(spec.trials * whole * runs, cadence.unit()));
  } else {
    text += fmt::format("Expect about {} {}s in all, against {} without early stopping\n",
                        cadence.length(std::llrint(estimate.epochs)), cadence.unit(),
                        spec.trials * whole);
    text +=
        fmt::format("Trials that reach each {}: about {:.0f}\n", name, fmt::join(arrivals, ", "));
  }
  if (more_repeats > 0 && spec.drops_repeats) {
    text += fmt::format("Repeats add up to {} for each configuration that stays in the race\n",
                        counted(more_repeats * whole, cadence.unit()));
  }
  if (const std::int64_t given = std::ssize(spec.given); given > 0) {
    text +=
        fmt::format("Training {} of your own in full adds {}\n", counted(given, "configuration"),
                    counted(given * (1 + more_repeats) * whole, cadence.unit()));
  }
  const std::optional<std::int64_t>& limit = spec.limits.total_epochs;
  if (limit && static_cast<double>(*limit) < estimate.epochs) {
    text += fmt::format("{} will end the sweep sooner, after {}\n", spec.budget_key(),
                        cadence.length(*limit));
  } else if (spec.patience || spec.target || spec.limits.time) {
    text += "Patience, a target or a time limit may save some of them\n";
  }
  return text;
}

std::string advice_text(const Catalog& catalog, const SweepFolder& folder) {
  const SweepSpec spec = stored_spec(catalog);
  const Advice advice = advise(catalog, spec);
  const std::string resume = "  rung resume " + path_argument(folder.root());
  std::string text;
  std::string options;
  for (const Advice::Widening& range : advice.ranges) {
    text +=
        fmt::format("The good trials crowd the {} end of {}, at {}.\n",
                    range.is_upper ? "upper" : "lower", range.parameter, number_text(range.end));
    options += " --set " + shell_quoted(range.assignment);
  }
  if (!text.empty()) {
    const std::int64_t drawn = catalog.drawn_count();
    const bool is_grid = spec.search.kind == SearchKind::kGrid;
    text += fmt::format("To look beyond that:\n{}{}{}\n", resume, options,
                        is_grid ? ""
                                : fmt::format(" --trials {}", std::max(drawn + drawn / 2,
                                                                       catalog.settings().trials)));
  }
  if (const auto& longer = advice.longer) {
    const Cadence& cadence = spec.cadence;
    text +=
        fmt::format("The best trials were still improving at {}. ", cadence.place(longer->epochs));
    text += spec.is_open_ended()
                ? "Have the script train for longer.\n"
                : fmt::format("To train the winner on:\n{} --trial {} --{}s {}\n", resume,
                              longer->trial, cadence.unit(), cadence.due(2 * longer->epochs));
  }
  return text;
}

std::string status_text(const Catalog& catalog, const SweepFolder& folder,
                        const SweepStatus& status) {
  const SweepProgress& progress = status.progress;
  std::string text = fmt::format("Sweep {}: {}{}{}\n{}: {}; {} trained\n", catalog.settings().name,
                                 name_of(progress.state), progress.note.empty() ? "" : "; ",
                                 progress.note, started_text(catalog), states_text(status.trials),
                                 trained_text(progress, catalog.cadence()));
  const SweepSpec spec = stored_spec(catalog);
  if (status.live) {
    text += fmt::format("Done: {}\n", forecast_text(forecast(catalog, spec, status)));
  }
  for (const int epoch : spec.policy->milestones_to_show()) {
    if (results_at(status, epoch) == 0) continue;
    text += fmt::format("  {} at {}: {}\n", spec.policy->milestone_name(),
                        spec.cadence.place(epoch), counted(results_at(status, epoch), "result"));
  }
  for (const DeviceRecord& device : status.devices) {
    text += device_text(device) + '\n';
  }
  for (const JobRecord& job : status.jobs) {
    text += fmt::format("Job {}\n", job_text(job));
  }
  for (const SlowTrial& slow : find_slow_trials(catalog, status)) {
    text += fmt::format("Note: {}\n", describe(slow, catalog.cadence()));
  }
  for (const ChangeRecord& change : catalog.changes()) {
    const auto seconds = static_cast<std::time_t>(change.time);
    std::tm local{};
    text += fmt::format("Changed at {:%F %T}: {}\n", *::localtime_r(&seconds, &local), change.text);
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
