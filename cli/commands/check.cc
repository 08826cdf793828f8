#include "base/console.h"
#include "base/text.h"
#include "cli/pause_report.h"
#include "cli/render/outlook.h"
#include "cli/render/sweep_tables.h"
#include "cli/render/sweep_text.h"
#include "cli/sweep_run.h"
#include "cli/trial_run.h"
#include "scheduler/setup/new_sweep.h"

namespace rung::cli {
namespace {

struct CheckArguments {
  std::string file;
  std::optional<std::string> workdir;
  std::vector<std::string> overrides;
  bool run = false;
  bool pause = false;
  std::optional<std::int64_t> epochs;
  WorkerArguments workers;
};

int rehearse_pauses(const NewSweep& sweep, const CheckArguments& arguments) {
  const PauseCheck check =
      check_pauses(sweep, arguments.epochs, arguments.workers.supply(), tell_user);
  if (check.outcome == PauseCheck::Outcome::kInterrupted) return kInterrupted;
  fmt::print("{}", printable(pause_check_text(check)));
  return check.outcome == PauseCheck::Outcome::kExact ? kSuccess : kFailure;
}

int check_sweep(const CheckArguments& arguments) {
  if (arguments.epochs && (!(arguments.pause || arguments.run) || *arguments.epochs < 1 ||
                           *arguments.epochs > kMostEpochs)) {
    throw InputError("--epochs says how long --run or --pause trains, as in --pause --epochs 3.");
  }
  if (arguments.run && arguments.pause) throw InputError("choose one of --run and --pause.");
  if (arguments.pause && arguments.workers.invite) {
    throw InputError(
        "--invite cannot go with --pause, which runs three sweeps; check on this host instead.");
  }
  const NewSweep sweep({.file = arguments.file,
                        .overrides = arguments.overrides,
                        .workdir = arguments.workdir,
                        .workers = arguments.workers.supply()});
  print_notes(sweep.warnings());
  if (arguments.pause) return rehearse_pauses(sweep, arguments);
  if (arguments.run) return show_trial_run(sweep, arguments.epochs, arguments.workers.supply());
  const SweepSpec& spec = sweep.spec();
  std::string text = fmt::format("{} is valid.\nSweep {}: {}, to {}\n", arguments.file,
                                 sweep.name(), size_text(spec), aim_text(spec.criteria));
  if (!sweep.precedents().empty()) text += precedents_text(sweep.precedents()) + '\n';
  if (!sweep.data_summary().empty()) text += fmt::format("Data: {}\n", sweep.data_summary());
  text += columns_table(sweep.data_columns());
  text += cost_text(spec);
  // As comments, so that all of the output is a sweep file.
  if (sweep.is_translated())
    text = fmt::format("# {}\n# rung's equivalent:\n{}", joined(split_at(text, '\n'), "\n# "),
                       sweep.text());
  fmt::print("{}", printable(text));
  return kSuccess;
}

void define_check(Command& command) {
  auto& arguments = command.make_options<CheckArguments>();
  command.required("FILE", "", arguments.file, "The sweep file");
  command.option("--set", "KEY=VALUE", arguments.overrides, "Override a key of the file");
  command.option("--workdir", "DIR", arguments.workdir,
                 "What paths are relative to (default: the file's folder)");
  command.flag("--run", arguments.run,
               "Train one trial briefly, and show its epochs and their files");
  command.flag("--pause", arguments.pause,
               "Train one trial, to see whether pausing it changes anything");
  command.option("--epochs", "N", arguments.epochs,
                 "How long --run trains (default: 3), or --pause (default: max_epochs)");
  arguments.workers.define(command);
  command.action([&arguments] { return check_sweep(arguments); });
}

const CommandEntry kCheckEntry{Section::kRun, "check",
                               "Validate a sweep file and its data, and show what it will cost",
                               &define_check};

}  // namespace
}  // namespace rung::cli
