#include "cli/sweep_run.h"

#include "base/console.h"
#include "base/text.h"
#include "cli/live_progress.h"
#include "cli/render/sweep_text.h"
#include "scheduler/setup/code_files.h"

namespace rung::cli {
namespace {

std::string_view outcome_words(SweepState state) {
  return state == SweepState::kFinished      ? "finished"
         : state == SweepState::kInterrupted ? "was interrupted"
                                             : "stopped";
}

void print_first_failure(const Catalog& catalog, const std::string& folder) {
  const TrialRecord trial = catalog.trials_in(TrialState::kFailed, 1).at(0);
  tell_user(fmt::format("{}Trial {} failed: {}\nIts whole output: rung logs {} {}",
                        catalog.attempts(trial.id).back().log_tail, trial.id, trial.error, folder,
                        trial.id));
}

std::string resume_command(const SweepProgress& progress, const SweepSpec& spec,
                           const SchedulerOptions& options, bool failures,
                           const std::string& folder) {
  std::string command = "rung resume " + folder;
  if (const auto& request = options.controller.request) {
    return command + fmt::format(" --trial {} --epochs {}", request->trial, request->epochs);
  }
  if (progress.epochs >= spec.limits.total_epochs.value_or(INT64_MAX)) {
    command += fmt::format(" --set limits.total_epochs={}", 2 * progress.epochs);
  }
  return failures && progress.state == SweepState::kFailed ? command + " --retry-failed" : command;
}

}  // namespace

void WorkerArguments::define(Command& command) {
  command.option("--cpus", "N", cpus, "CPUs to fill on this machine (default: all; 0 for none)");
  command.option("--listen", "ADDRESS", listen,
                 "Let workers join at HOST:PORT, as in 0.0.0.0:7700");
}

WorkerSupply WorkerArguments::supply() const {
  if (cpus && (*cpus < 0 || *cpus > 100'000))
    throw InputError("--cpus is {}; give a number of CPUs.", *cpus);
  if (!listen) return {.cpus = cpus};
  Endpoint address = Endpoint::parse(*listen);
  if (address.host.empty()) address.host = "0.0.0.0";
  require_free({resolve_host(address.host), address.port});  // Before a sweep folder is made.
  return {.cpus = cpus, .listen = address};
}

int run_and_summarise(const SweepFolder& folder, CatalogWriter& catalog, const SweepSpec& spec,
                      const SchedulerOptions& options) {
  const std::string here = path_argument(folder.root());
  SweepProgress progress;
  try {
    const std::vector<FileRecord> code = record_code(spec.command, catalog.settings().workdir);
    if (const auto warning = code_change_warning(catalog.code(), code)) print_notes({*warning});
    catalog.set_code(code);
    LiveProgress observer(folder);
    progress = run_scheduler(folder, catalog, spec, options, observer);
  } catch (const StorageError& error) {
    throw StorageError(
        "{}\nThe sweep has stopped, with every committed checkpoint intact. When the "
        "disk has room and can be written, run: rung resume {}",
        error.what(), here);
  }

  const auto states = catalog.trials_by_state();
  const bool failures = states.at(TrialState::kFailed) > 0;
  const auto& request = options.controller.request;
  const TrialState requested = request ? catalog.trial(request->trial).state : TrialState::kPending;
  const bool met = requested == TrialState::kCompleted || requested == TrialState::kStopped;
  const std::string headline = progress.note.substr(0, progress.note.find('\n'));
  const std::string took = format_duration(wall_seconds() - progress.started);
  std::string text =
      request
          ? fmt::format("Trial {} is {} at epoch {}, after {}.\n", request->trial,
                        name_of(requested), catalog.trial(request->trial).epochs, took)
          : fmt::format("Sweep {} {} after {}{}{}\n{}: {}; {} trained.\n", catalog.settings().name,
                        outcome_words(progress.state), took, progress.note.empty() ? "." : ": ",
                        headline, counted(catalog.trial_count(), "trial"), states_text(states),
                        counted(progress.epochs, "epoch"));
  const Ranking ranking = rank_trials(catalog, folder, {catalog.objective()});
  print_notes(ranking.notes);
  if (!ranking.trials.empty()) text += best_text(ranking.trials[0], catalog.objective(), folder);

  const bool unfinished = request ? !met : progress.state != SweepState::kFinished;
  if (unfinished) {
    text +=
        fmt::format("To continue: {}\n", resume_command(progress, spec, options, failures, here));
  } else if (!ranking.trials.empty()) {
    const bool saved = ranking.trials[0].weights(folder).has_value();
    text += saved ? fmt::format("Next: rung best {} --out model.pt\n", here)
            : ranking.trials[0].checkpoint ? fmt::format("Next: rung best {} --out model/\n", here)
                                           : fmt::format("Next: rung trials {}\n", here);
  }
  if (failures && ranking.trials.empty()) print_first_failure(catalog, here);
  fmt::print("{}", printable(text));

  if (met) return kSuccess;
  if (requested == TrialState::kFailed) return kFailure;
  if (progress.state == SweepState::kInterrupted) return kInterrupted;
  if (progress.state == SweepState::kFailed) throw Error("the sweep stopped: {}", progress.note);
  if (ranking.trials.empty() && !unfinished)
    require_ranking(catalog, folder, {catalog.objective()});
  const bool all_failed = states.at(TrialState::kFailed) == catalog.trial_count();
  return ranking.trials.empty() || all_failed ? kFailure : kSuccess;
}

int start_and_summarise(std::unique_ptr<NewSweep> sweep, const SweepFolder& folder,
                        const WorkerSupply& workers) {
  print_notes(sweep->warnings());
  sweep->create(folder);
  const SweepSpec spec = sweep->spec();
  std::string opening = fmt::format("Sweep {}: {} in {}", sweep->name(),
                                    counted(spec.trials, "trial"), path_text(folder.root()));
  if (!sweep->data_summary().empty()) opening += fmt::format("\nData: {}", sweep->data_summary());
  tell_user(opening);
  sweep.reset();  // With its temporary files, which a kill would leave behind.

  CatalogWriter catalog = CatalogWriter::open(folder);
  return run_and_summarise(folder, catalog, spec, {.workers = workers});
}

}  // namespace rung::cli
