#include <fmt/format.h>

#include "cli/command.h"
#include "cli/sweep_json.h"
#include "cli/sweep_text.h"
#include "cli/table.h"
#include "storage/sweep_lock.h"

namespace rung::cli {
namespace {

struct TrialsArguments {
  std::string dir;
  bool json = false;
};

int show_trials(const TrialsArguments& arguments) {
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  const bool live = SweepLock::is_held(folder);
  const std::string& metric = catalog.objective().metric;
  JsonArrayPrinter array;
  Table table({"TRIAL", "STATE", "EPOCHS", metric, "CONFIG", "ERROR"});
  for (const TrialRecord& trial : catalog.trials()) {
    const Json json = trial_json(catalog, trial, live);
    if (arguments.json) {
      array.add(json);
      continue;
    }
    const Json& metrics = json["metrics"];
    table.add({std::to_string(trial.id), json["state"], std::to_string(trial.epochs),
               metrics.contains(metric) ? number_text(number_from_json(metrics[metric])) : "",
               config_text(json["config"]), trial.error});
  }
  arguments.json ? array.finish() : fmt::print("{}", table.render());
  return kSuccess;
}

void define_trials(Command& command) {
  auto& arguments = command.make_options<TrialsArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_trials(arguments); });
}

const CommandEntry kTrialsEntry{Section::kLookUp, "trials", "List the trials", &define_trials};

}  // namespace
}  // namespace rung::cli
