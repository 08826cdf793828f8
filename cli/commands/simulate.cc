#include <filesystem>

#include "cli/command.h"
#include "cli/render/simulation.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "scheduler/simulation/estimate.h"
#include "scheduler/simulation/recordings.h"
#include "scheduler/simulation/simulator.h"
#include "scheduler/spec/precedents.h"
#include "scheduler/spec/sweep_document.h"

namespace rung::cli {
namespace {

constexpr std::int64_t kMostSimulatedSlots = 1'000'000;
constexpr double kMostSimulatedEpochs = 10'000'000;
constexpr double kLongestLaunchSeconds = 1e9;

struct SimulateArguments {
  std::string file;
  std::optional<std::string> curves;
  std::string encoding;
  std::vector<std::string> overrides;
  SimulationOptions options;
  bool json = false;
};

YamlDocument load_simulated_file(const Path& path) {
  if (!std::filesystem::is_directory(path)) return YamlDocument::load(path);
  // The catalog, unlike the folder's copy of the file, knows of overrides and extensions.
  const Catalog catalog{SweepFolder(path)};
  Json spec = catalog.sweep_file();
  if (!catalog.criteria().breeds) spec["trials"] = catalog.settings().trials;
  return YamlDocument::parse(to_yaml(spec), path.string());
}

SweepSpec load_simulated_spec(const SimulateArguments& arguments,
                              std::vector<PrecedentRecord>& precedents) {
  const SweepDocument document(load_simulated_file(arguments.file), arguments.file,
                               arguments.overrides);
  print_notes(document.warnings());
  try {
    SweepSpec spec = SweepSpec::parse(document.root());
    if (const auto sources = document.root().find("learn_from")) {
      const Path file = arguments.file;
      precedents = std::filesystem::is_directory(file)
                       ? Catalog(SweepFolder(file)).precedents()
                       : read_precedents(*sources, file.parent_path(), spec);
      allow_for_precedents(spec, precedents);
    }
    return spec;
  } catch (const FieldError& error) {
    throw document.locate(error);
  }
}

Recording load_recording(const SimulateArguments& arguments, const SweepSpec& spec) {
  const Path source = arguments.curves.value_or(arguments.file);
  if (std::filesystem::is_directory(source)) {
    return read_recording(Catalog(SweepFolder(source)), spec.criteria.scored_metrics());
  }
  if (!arguments.curves) {
    throw InputError(
        "there are no curves to replay; add --curves with a CSV file or a sweep folder.");
  }
  return read_recording(source, arguments.encoding, spec);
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
  if (const double epochs =
          estimate_cost(spec.policy, spec.trials).epochs * spec.criteria.repeats.value_or(1);
      epochs > kMostSimulatedEpochs) {
    throw InputError(
        "the sweep could train about {0:.0f} epochs, and at most {1:.0f} can be simulated; use "
        "fewer trials, or add --set limits.total_epochs={1:.0f}.",
        epochs, kMostSimulatedEpochs);
  }
}

int run_simulation(const SimulateArguments& arguments) {
  SimulationOptions options = arguments.options;
  const SweepSpec spec = load_simulated_spec(arguments, options.precedents);
  check_simulation_size(spec, options);
  const Recording recording = load_recording(arguments, spec);
  if (recording.timed) options.time_limit = spec.limits.time;

  const CurveFinder finder(spec.space, recording);
  const Simulation simulation = simulate(spec, finder, options);
  warn_of_gaps(spec, recording, finder, simulation);
  const std::string& metric = spec.objective().metric;
  if (arguments.json) {
    print_json(simulation_json(simulation, metric));
  } else {
    print_simulation(simulation, metric, spec.cadence);
  }
  if (!simulation.improvements.empty()) return kSuccess;
  if (spec.criteria.waits_for_end() || !spec.criteria.constraints.empty()) {
    throw Error("no simulated trial ended with a result that counts");
  }
  throw Error("no simulated epoch had a finite {}", metric);
}

void define_simulate(Command& command) {
  auto& arguments = command.make_options<SimulateArguments>();
  command.required("FILE", "", arguments.file,
                   "A sweep file, or a sweep folder to replay with its own settings");
  command.option("--curves", "CSV", arguments.curves,
                 "A table with one learning curve to a row, or a sweep folder");
  command.option("--encoding", "NAME", arguments.encoding, "That of a table which is not UTF-8");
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
