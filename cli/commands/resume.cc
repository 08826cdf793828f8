#include <climits>

#include "base/lists.h"
#include "base/trainer_program.h"
#include "cli/render/sweep_text.h"
#include "cli/sweep_run.h"
#include "scheduler/launch/invitation_request.h"
#include "scheduler/setup/function_check.h"
#include "scheduler/setup/reopen.h"
#include "scheduler/setup/tuned_command.h"

namespace rung::cli {
namespace {

struct ResumeArguments {
  std::string dir;
  std::optional<std::int64_t> trials;
  bool retry_failed = false;
  std::optional<std::int64_t> trial;
  std::optional<std::int64_t> epochs;
  std::optional<std::int64_t> steps;
  std::optional<std::string> workdir;
  std::vector<std::string> overrides;
  WorkerArguments workers;
};

std::int64_t epoch_of_step(std::int64_t step, const Cadence& cadence) {
  if (!cadence.in_steps()) throw InputError("this sweep is counted in epochs; use --epochs.");
  if (const auto epoch =
          step > 0 && step < INT64_MAX / 2 ? cadence.epoch_due_at(step) : std::nullopt)
    return *epoch;
  throw InputError("--steps is {}; give a step at which a report is due, such as {}.", step,
                   cadence.max_steps + cadence.report_every);
}

SweepCommand command_of(ResumeArguments arguments) {
  if (arguments.steps) {
    if (arguments.epochs) throw InputError("choose one of --epochs and --steps.");
    arguments.epochs =
        epoch_of_step(*arguments.steps, Catalog(SweepFolder(arguments.dir)).cadence());
  }
  if (!arguments.trial && !arguments.epochs) return ContinueSearch();
  if (!arguments.trial || !arguments.epochs) {
    throw InputError("--trial and --epochs go together, as in --trial 7 --epochs 27.");
  }
  if (arguments.trials || arguments.retry_failed) {
    throw InputError(
        "--trial trains one trial only; give --trials or --retry-failed in another run.");
  }
  if (*arguments.epochs < 1 || *arguments.epochs > INT_MAX / 2) {
    throw InputError("--epochs is {}; give the epoch to train on to.", *arguments.epochs);
  }
  return TrainFurther{*arguments.trial, static_cast<int>(*arguments.epochs)};
}

int resume_sweep(const ResumeArguments& arguments) {
  SchedulerOptions options{{.commands = {command_of(arguments)}}};
  const SweepFolder folder(arguments.dir);
  CatalogWriter catalog = CatalogWriter::open(folder);
  options.workers = arguments.workers.supply_for(folder);
  if (sweep_file_was_edited(folder, catalog)) {
    print_notes(
        {"the folder's sweep.yaml is only a record, and its edits are ignored; use --set."});
  }
  const SweepSpec spec =
      reopen_sweep(folder, catalog,
                   {.trials = arguments.trials,
                    .retry_failed = arguments.retry_failed,
                    .workdir = arguments.workdir,
                    .overrides = transformed(arguments.overrides, with_distribution_spelt_out),
                    .workers = options.workers});
  InvitationRequest::store(folder, options.workers);
  if (spec.program.is(Program::Kind::kBuiltIn))
    trainer_program();  // So that building it does not count as the sweep's time.
  print_notes(check_function(folder, spec, catalog.settings().workdir));
  return run_and_summarise(folder, catalog, spec, options);
}

void define_resume(Command& command) {
  auto& arguments = command.make_options<ResumeArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("--trials", "N", arguments.trials, "Extend the sweep to N trials in all");
  command.flag("--retry-failed", arguments.retry_failed, "Give failed trials another go");
  command.option("--trial", "ID", arguments.trial, "Train only this trial");
  command.option("--epochs", "N", arguments.epochs, "With --trial: the epoch to train on to");
  command.option("--steps", "N", arguments.steps, "The same, in a sweep of steps");
  command.option("--workdir", "DIR", arguments.workdir, "Where the code and data are now");
  command.option("--set", "KEY=VALUE", arguments.overrides,
                 "Change the space, a limit, the resources or the launcher");
  arguments.workers.define(command);
  command.action([&arguments] { return resume_sweep(arguments); });
}

const CommandEntry kResumeEntry{Section::kRun, "resume",
                                "Finish or extend a sweep, or train one trial further",
                                &define_resume};

}  // namespace
}  // namespace rung::cli
