#include "scheduler/setup/rerun.h"

#include "cli/render/rerun_report.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "cli/steering.h"
#include "cli/sweep_run.h"

namespace rung::cli {
namespace {

struct RerunArguments {
  std::string source;
  std::optional<std::int64_t> seeds;
  std::optional<std::int64_t> top;
  std::vector<std::string> trials;
  std::optional<std::string> dir;
  std::optional<std::string> workdir;
  std::vector<std::string> overrides;
  WorkerArguments workers;
  bool all_data = false;
  bool json = false;
};

int rerun_winners(const RerunArguments& arguments) {
  if (arguments.top.value_or(1) < 1)
    throw InputError("--top is {}; give 1 or more.", *arguments.top);
  if (arguments.top && !arguments.trials.empty())
    throw InputError("choose one of --top and --trial.");
  if (arguments.seeds && (*arguments.seeds < 1 || *arguments.seeds > kMostRepeats)) {
    throw InputError("--seeds is {}; give a number from 1 to {}.", *arguments.seeds, kMostRepeats);
  }
  const SweepFolder source(arguments.source);
  const SweepFolder folder(
      arguments.dir.value_or(source.root().string() + (arguments.all_data ? "-all" : "-rerun")));
  require_unused(folder);
  Rerun rerun =
      plan_rerun(source, {arguments.seeds, arguments.top.value_or(1), arguments.workdir,
                          arguments.all_data, trial_ids(arguments.trials), arguments.overrides});
  print_notes(rerun.notes);
  rerun.sweep.workers = arguments.workers.supply();
  const int status = start_and_summarise(std::make_unique<NewSweep>(rerun.sweep), folder,
                                         rerun.sweep.workers, Summary::kOnlyIfUnfinished);
  if (status != kSuccess) return status;

  if (arguments.json) {
    print_json(rerun_json(rerun, folder));
  } else {
    fmt::print("{}", rerun_text(rerun, folder));
  }
  return kSuccess;
}

void define_rerun(Command& command) {
  auto& arguments = command.make_options<RerunArguments>();
  command.required("DIR", "", arguments.source, "The sweep folder");
  command.option("--seeds", "N", arguments.seeds,
                 "Train each winner so many times (default: the sweep's repeats, or 5)");
  command.option("--top", "K", arguments.top, "Take the best K configurations (default: 1)");
  command.option("--trial", "ID", arguments.trials, "Take this trial's instead; may be repeated");
  command.flag("--all-data", arguments.all_data,
               "Train on the validation and test rows too, once, for a model to deploy");
  command.option("--dir", "NEW", arguments.dir,
                 "The folder to make (default: DIR-rerun, or DIR-all)");
  command.option("--set", "KEY=VALUE", arguments.overrides,
                 "Override a key, as in scheduler.max_epochs=50");
  command.option("--workdir", "DIR", arguments.workdir, "Where the code and data are now");
  arguments.workers.define(command);
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return rerun_winners(arguments); });
}

const CommandEntry kRerunEntry{Section::kRun, "rerun",
                               "Train a sweep's winners again with fresh seeds", &define_rerun};

}  // namespace
}  // namespace rung::cli
