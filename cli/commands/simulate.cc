#include <fmt/ranges.h>

#include <cmath>
#include <filesystem>

#include "base/console.h"
#include "base/text.h"
#include "base/yaml/document.h"
#include "cli/command.h"
#include "cli/render/table.h"
#include "scheduler/simulation/estimate.h"
#include "scheduler/simulation/recordings.h"
#include "scheduler/simulation/simulator.h"

namespace rung::cli {
namespace {

constexpr std::int64_t kMostSimulatedSlots = 1'000'000;
constexpr double kMostSimulatedEpochs = 10'000'000;
constexpr double kLongestLaunchSeconds = 1e9;
constexpr int kTimelineRows = 10;

struct SimulateArguments {
  std::string file;
  std::optional<std::string> curves;
  std::vector<std::string> overrides;
  SimulationOptions options;
  bool json = false;
};

YamlDocument load_simulated_file(const Path& path) {
  if (!std::filesystem::is_directory(path)) return YamlDocument::load(path);
  // The catalog, unlike the folder's copy of the file, knows of overrides and extensions.
  const Catalog catalog{SweepFolder(path)};
  Json spec = catalog.settings().spec;
  spec["trials"] = catalog.settings().trials;
  return YamlDocument::parse(to_yaml(spec), path.string());
}

SweepSpec load_simulated_spec(const SimulateArguments& arguments) {
  YamlDocument document = load_simulated_file(arguments.file);
  for (const std::string& assignment : arguments.overrides) document.set(assignment);
  try {
    return SweepSpec::parse(document.root());
  } catch (const FieldError& error) {
    throw document.locate(error);
  }
}

Recording load_recording(const SimulateArguments& arguments, const SweepSpec& spec) {
  const Path source = arguments.curves.value_or(arguments.file);
  if (std::filesystem::is_directory(source)) {
    return read_recording(Catalog(SweepFolder(source)), spec.objective().metric);
  }
  if (!arguments.curves) {
    throw InputError(
        "there are no curves to replay; add --curves with a CSV file or a sweep folder.");
  }
  return read_recording(source, spec);
}

void check_simulation_size(const SweepSpec& spec, const SimulationOptions& options) {
  if (options.slots < 1 || options.slots > kMostSimulatedSlots) {
    throw InputError("--slots is {}; it must be from 1 to {}.", options.slots, kMostSimulatedSlots);
  }
  if (!(options.launch_seconds >= 0 && options.launch_seconds <= kLongestLaunchSeconds)) {
    throw InputError("--launch-seconds is {}; it must be from 0 to {:.0f}.", options.launch_seconds,
                     kLongestLaunchSeconds);
  }
  if (spec.limits.total_epochs && *spec.limits.total_epochs <= kMostSimulatedEpochs) return;
  if (const double epochs = estimate_cost(spec.policy, spec.trials).epochs;
      epochs > kMostSimulatedEpochs) {
    throw InputError(
        "the sweep could train about {0:.0f} epochs, and at most {1:.0f} can be simulated; use "
        "fewer trials, or add --set limits.total_epochs={1:.0f}.",
        epochs, kMostSimulatedEpochs);
  }
}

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
  if (simulation.unrecorded_epochs > 0) {
    tell_user(fmt::format(
        "note: {} of {} lay past the end of a recorded curve, and repeated its last value",
        simulation.unrecorded_epochs, counted(simulation.end().epochs, "epoch")));
  }
}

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

Json share_json(std::optional<double> share) { return share ? Json(*share) : Json(); }

std::string share_text(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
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
                        {"busy", share_json(period.busy)}});
  }
  return {
      {"state", name_of(simulation.progress.state)},
      {"note", simulation.progress.note},
      {"metric", metric},
      {"slots", simulation.slots},
      {"trials", simulation.trials},
      {"epochs", simulation.end().epochs},
      {"unrecorded_epochs", simulation.unrecorded_epochs},
      {"seconds", simulation.end().time},
      {"busy", share_json(simulation.busy_share(0, simulation.end().time))},
      {"busy_until_last_trial", share_json(simulation.busy_share(0, simulation.last_new_trial))},
      {"best", best},
      {"improvements", improvements},
      {"timeline", timeline}};
}

void print_simulation(const Simulation& simulation, const std::string& metric) {
  Table table({"time", "epochs", "best " + metric, "slots busy"});
  for (const Period& period : periods_of(simulation)) {
    table.add({format_duration(period.end.time), std::to_string(period.end.epochs),
               period.best ? fmt::format("{:.5g}", period.best->value) : "-",
               share_text(period.busy)});
  }
  const std::string& note = simulation.progress.note;
  fmt::print("{}\n{} and {} in {} on {}{}.\n", table.render(), counted(simulation.trials, "trial"),
             counted(simulation.end().epochs, "epoch"), format_duration(simulation.end().time),
             counted(simulation.slots, "slot"), note.empty() ? "" : "; " + printable(note));
  const auto early = simulation.busy_share(0, simulation.last_new_trial);
  fmt::print("Slots busy: {}{}.\n", share_text(simulation.busy_share(0, simulation.end().time)),
             early ? fmt::format(", and {} until the last trial began", share_text(early)) : "");
  if (simulation.improvements.empty()) return;
  const Simulation::Improvement& best = simulation.improvements.back();
  fmt::print("Best {}: {:.5g} after {}, at epoch {} of trial {}: {}\n", printable(metric),
             best.value, format_duration(best.moment.time), best.epoch, best.trial,
             printable(to_text(simulation.best_config)));
}

int run_simulation(const SimulateArguments& arguments) {
  const SweepSpec spec = load_simulated_spec(arguments);
  SimulationOptions options = arguments.options;
  check_simulation_size(spec, options);
  const Recording recording = load_recording(arguments, spec);
  if (recording.timed) options.time_limit = spec.limits.time;

  const CurveFinder finder(spec.space, recording);
  const Simulation simulation = simulate(spec, finder, options);
  warn_of_gaps(spec, recording, finder, simulation);
  const std::string& metric = spec.objective().metric;
  if (arguments.json) {
    fmt::print("{}\n", to_text(simulation_json(simulation, metric), 2));
  } else {
    print_simulation(simulation, metric);
  }
  if (simulation.improvements.empty()) throw Error("no simulated epoch had a finite {}", metric);
  return kSuccess;
}

void define_simulate(Command& command) {
  auto& arguments = command.make_options<SimulateArguments>();
  command.required("FILE", "", arguments.file,
                   "A sweep file, or a sweep folder to replay with its own settings");
  command.option("--curves", "CSV", arguments.curves,
                 "A table with one learning curve to a row, or a sweep folder");
  command.option("--slots", "N", arguments.options.slots, "Trials at a time (default: 1)");
  command.option("--launch-seconds", "S", arguments.options.launch_seconds,
                 "The time it takes to start or continue a trial (default: 0)");
  command.option("--set", "KEY=VALUE", arguments.overrides, "Override a key of the file");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return run_simulation(arguments); });
}

const CommandEntry kSimulateEntry{Section::kRun, "simulate",
                                  "Try a sweep's settings on recorded learning curves",
                                  &define_simulate};

}  // namespace
}  // namespace rung::cli
