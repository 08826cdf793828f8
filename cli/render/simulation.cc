#include "cli/render/simulation.h"

#include <fmt/ranges.h>
#include <cmath>

#include "base/console.h"
#include "base/text.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"

namespace rung::cli {
namespace {

constexpr int kTimelineRows = 10;

// One of kTimelineRows equal parts of a simulation, as it stood at its end.
struct Period {
  Simulation::Moment end;
  std::optional<Simulation::Improvement> best;
  std::optional<double> busy;
};

std::vector<Period> periods_of(const Simulation& simulation) {
  std::vector<Period> periods;
  double from = 0;
  for (int row = 1; row <= kTimelineRows; ++row) {
    const double to = std::lerp(0.0, simulation.end().time, row / double{kTimelineRows});
    periods.push_back({simulation.at(to), simulation.best_at(to), simulation.busy_share(from, to)});
    from = to;
  }
  return periods;
}

std::string share_text(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

}  // namespace

void warn_of_gaps(const SweepSpec& spec, const Recording& recording, const CurveFinder& finder,
                  const Simulation& simulation) {
  if (const auto names = finder.unrecorded_parameters(); !names.empty()) {
    tell_user(fmt::format("note: the curves do not record {}, so varying that makes no difference",
                          fmt::join(names, ", ")));
  }
  if (!recording.timed) {
    tell_user(
        fmt::format("note: the curves have no epoch_seconds column, so each epoch takes 1 s{}",
                    spec.limits.time ? " and limits.time is ignored" : ""));
  }
  if (spec.criteria.breeds) {
    tell_user(
        "note: a child replays the curve of its own configuration, as if it had always had it, so "
        "what a schedule gains does not show");
  }
  if (simulation.unrecorded_epochs > 0) {
    tell_user(fmt::format(
        "note: {} of {} lay past the end of a recorded curve, and repeated its last value",
        simulation.unrecorded_epochs, counted(simulation.end().epochs, "epoch")));
  }
}

Json simulation_json(const Simulation& simulation, const std::string& metric) {
  Json improvements = Json::array();
  for (const auto& [moment, trial, epoch, value] : simulation.improvements) {
    improvements.push_back({{"seconds", moment.time},
                            {"epochs", moment.epochs},
                            {"trial", trial},
                            {"epoch", epoch},
                            {"value", value}});
  }
  Json best;
  if (!improvements.empty()) {
    best = improvements.back();
    best["config"] = simulation.best_config;
  }
  Json timeline = Json::array();
  for (const Period& period : periods_of(simulation)) {
    timeline.push_back({{"seconds", period.end.time},
                        {"epochs", period.end.epochs},
                        {"best", period.best ? Json(period.best->value) : Json()},
                        {"busy", or_null(period.busy)}});
  }
  Json json = {
      {"state", name_of(simulation.progress.state)},
      {"note", simulation.progress.note},
      {"metric", metric},
      {"slots", simulation.slots},
      {"trials", simulation.trials},
      {"epochs", simulation.end().epochs},
      {"unrecorded_epochs", simulation.unrecorded_epochs},
      {"seconds", simulation.end().time},
      {"busy", or_null(simulation.busy_share(0, simulation.end().time))},
      {"busy_until_last_trial", or_null(simulation.busy_share(0, simulation.last_new_trial))},
      {"best", best},
      {"improvements", improvements},
      {"timeline", timeline},
      {"advice", to_json(simulation.advice)}};
  for (const auto& [trial, epoch, metrics, config] : simulation.front) {
    json["front"].push_back(
        {{"trial", trial}, {"epoch", epoch}, {"metrics", to_json(metrics)}, {"config", config}});
  }
  return json;
}

void print_simulation(const Simulation& simulation, const std::string& metric,
                      const Cadence& cadence) {
  Table table({"time", std::string(cadence.unit()) + 's', "best " + metric, "slots busy"});
  for (const Period& period : periods_of(simulation)) {
    table.add({format_duration(period.end.time), std::to_string(cadence.length(period.end.epochs)),
               period.best ? fmt::format("{:.5g}", period.best->value) : "-",
               share_text(period.busy)});
  }
  const std::string& note = simulation.progress.note;
  fmt::print("{}\n{} and {} in {} on {}{}.\n", table.render(), counted(simulation.trials, "trial"),
             trained_text(simulation.progress, cadence), format_duration(simulation.end().time),
             counted(simulation.slots, "slot"), note.empty() ? "" : "; " + printable(note));
  const auto early = simulation.busy_share(0, simulation.last_new_trial);
  fmt::print("Slots busy: {}{}.\n", share_text(simulation.busy_share(0, simulation.end().time)),
             early ? fmt::format(", and {} until the last trial began", share_text(early)) : "");
  if (simulation.improvements.empty()) return;
  const Simulation::Improvement& best = simulation.improvements.back();
  fmt::print("Best {}: {:.5g} after {}, at {} of trial {}: {}\n", printable(metric), best.value,
             format_duration(best.moment.time), cadence.place(best.epoch), best.trial,
             printable(to_text(simulation.best_config)));
  for (const Simulation::FrontMember& member : simulation.front) {
    fmt::print("On the front: trial {}, with {}\n", member.trial,
               printable(metrics_text(member.metrics, metric)));
  }
}

}  // namespace rung::cli
