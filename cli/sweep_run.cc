#include "cli/sweep_run.h"

#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "base/console.h"
#include "base/text.h"
#include "cli/export/best_weights.h"
#include "cli/live_progress.h"
#include "cli/render/outlook.h"
#include "cli/render/sweep_text.h"
#include "scheduler/launch/invitation_request.h"
#include "scheduler/service/stored_invitation.h"
#include "scheduler/setup/code_files.h"
#include "scheduler/setup/trainer_check.h"

namespace rung::cli {
namespace {

std::string_view outcome_words(SweepState state) {
  return state == SweepState::kFinished      ? "finished"
         : state == SweepState::kInterrupted ? "was interrupted"
                                             : "stopped";
}

// A program that waits for the sweep names itself: once a notebook's kernel has died, nobody could
// interrupt us.
void stop_with_caller() {
  const char* caller = std::getenv("RUNG_CALLER");
  if (caller == nullptr) return;
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (!std::filesystem::exists(Path("/proc") / caller)) std::raise(SIGTERM);
  ::unsetenv("RUNG_CALLER");
}

void print_first_failure(const Catalog& catalog, const std::string& folder) {
  const TrialRecord trial = catalog.trials_in(TrialState::kFailed, 1).at(0);
  tell_user(fmt::format("{}Trial {} failed: {}\nIts whole output: rung logs {} {}",
                        catalog.attempts(trial.id).back().log_tail, trial.id, trial.error, folder,
                        trial.id));
}

// What came of one of the run's commands.
struct CommandOutcome {
  std::string text;
  std::string resume_options;  // With which `rung resume` goes on, if it is unfinished.
  bool is_unfinished = false;
  bool has_failed = false;
};

CommandOutcome outcome_of(TrainFurther request, const Catalog& catalog, const SweepSpec& spec,
                          const SweepProgress& progress) {
  const TrialRecord trial = catalog.trial(request.trial);
  return {
      .text = fmt::format("Trial {} is {} at {}, after {}.\n", trial.id, name_of(trial.state),
                          spec.cadence.place(trial.epochs),
                          format_duration(wall_seconds() - progress.started)),
      .resume_options = fmt::format(" --trial {} --{}s {}", trial.id, spec.cadence.unit(),
                                    spec.cadence.due(request.epochs)),
      .is_unfinished = trial.state != TrialState::kCompleted && trial.state != TrialState::kStopped,
      .has_failed = trial.state == TrialState::kFailed};
}

CommandOutcome outcome_of(ContinueSearch /*request*/, const Catalog& catalog, const SweepSpec& spec,
                          const SweepProgress& progress) {
  const auto states = catalog.trials_by_state();
  CommandOutcome outcome{.is_unfinished = progress.state != SweepState::kFinished};
  outcome.text = fmt::format(
      "Sweep {} {} after {}{}{}\n{}: {}; {} trained.\n", catalog.settings().name,
      outcome_words(progress.state), format_duration(wall_seconds() - progress.started),
      progress.note.empty() ? "." : ": ", progress.note.substr(0, progress.note.find('\n')),
      counted(catalog.trial_count(), "trial"), states_text(states),
      trained_text(progress, spec.cadence));
  // The limit may have been changed meanwhile.
  if (progress.epochs >= stored_spec(catalog).limits.total_epochs.value_or(INT64_MAX)) {
    outcome.resume_options =
        fmt::format(" --set {}={}", spec.budget_key(), spec.cadence.length(2 * progress.epochs));
  }
  if (progress.state == SweepState::kFailed && states.at(TrialState::kFailed) > 0)
    outcome.resume_options += " --retry-failed";
  return outcome;
}

}  // namespace

void WorkerArguments::define(Command& command) {
  command.option("--cpus", "N", cpus, "CPUs to fill on this machine (default: all; 0 for none)");
  command.option("--listen", "ADDRESS", listen,
                 "Let workers join at HOST:PORT, as in 0.0.0.0:7700");
  command.option("--invite", "OUT", invite,
                 "Write an invitation for workers that do not see the sweep folder");
  command.option("--advertise", "ADDRESS", advertise,
                 "The address to put in invitations, if not the one listened on");
}

WorkerSupply WorkerArguments::supply() const {
  if (cpus && (*cpus < 0 || *cpus > 100'000))
    throw InputError("--cpus is {}; give a number of CPUs.", *cpus);
  WorkerSupply supply{.cpus = cpus, .invites = invite.has_value(), .invitation_file = invite};
  if (invite) Invitation::require_room(*invite);
  if (advertise) supply.advertise = Endpoint::parse(*advertise);
  if (advertise && (supply.advertise->host.empty() || is_wildcard(supply.advertise->host))) {
    throw InputError(
        "--advertise is {}; give the HOST or HOST:PORT at which workers reach this one.",
        *advertise);
  }
  if (!listen && !invite) return supply;
  Endpoint& address = supply.listen.emplace(listen ? Endpoint::parse(*listen) : Endpoint());
  if (address.host.empty()) address.host = "0.0.0.0";
  require_free({resolve_host(address.host), address.port});  // Before a sweep folder is made.
  return supply;
}

WorkerSupply WorkerArguments::supply_for(const SweepFolder& folder) const {
  if (const auto request = invite ? std::nullopt : InvitationRequest::load(folder)) {
    const WorkerArguments as_asked = {cpus, listen.value_or(request->listen), request->file,
                                      advertise ? advertise : request->advertise};
    return as_asked.supply_for(folder);
  }
  WorkerSupply workers = supply();
  const auto standing = StoredInvitation::load(folder);
  if (standing && !standing->has_key()) {
    print_notes(
        {"workers that were invited before cannot join again, since the invitation's key stayed "
         "with the user and host that made it; --invite FILE writes a new one."});
  }
  if (!standing || (standing->is_revoked() && !invite)) return workers;
  Endpoint address = listen ? *workers.listen : standing->listen;
  if (address.port == 0) address.port = standing->listen.port;
  try {
    require_free({resolve_host(address.host), address.port});
    workers.listen = address;
  } catch (const InputError& error) {
    print_notes(
        {fmt::format("workers that were invited before cannot join again: {}", error.what())});
    if (!invite) return workers;
  }
  if (workers.listen == address && address.port != standing->listen.port) {
    print_notes(
        {fmt::format("workers that were invited before look for this sweep at {}; give them a new "
                     "invitation, or --connect.",
                     standing->address.text())});
  }
  workers.invites = true;
  return workers;
}

int run_and_summarise(const SweepFolder& folder, CatalogWriter& catalog, const SweepSpec& spec,
                      const SchedulerOptions& options, Summary summary) {
  stop_with_caller();
  const std::string here = path_argument(folder.root());
  SweepProgress progress;
  try {
    const std::vector<FileRecord> code =
        record_code(spec.program.words(), catalog.settings().workdir);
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

  const std::int64_t failed = catalog.trials_by_state().at(TrialState::kFailed);
  const bool failures = failed > 0;
  std::string text, to_continue;
  bool searched = false, request_failed = false;
  for (const SweepCommand& command : options.controller.commands) {
    const CommandOutcome outcome =
        std::visit([&](auto each) { return outcome_of(each, catalog, spec, progress); }, command);
    text += outcome.text;
    if (outcome.is_unfinished)
      to_continue += fmt::format("To continue: rung resume {}{}\n", here, outcome.resume_options);
    searched |= std::holds_alternative<ContinueSearch>(command);
    request_failed |= outcome.has_failed;
  }
  const Ranking ranking = rank_trials(catalog, folder, {catalog.objective()});
  print_notes(ranking.notes);
  if (!ranking.trials.empty()) text += best_text(ranking.trials[0], catalog.objective(), folder);

  const bool has_front = spec.criteria.objectives.size() > 1 && !ranking.trials.empty();
  if (has_front) text += fmt::format("For the other trade-offs: rung best {} --pareto\n", here);

  const bool has_ended =
      progress.state == SweepState::kFinished || progress.state == SweepState::kLimited;
  if (searched && has_ended) text += advice_text(catalog, folder);
  if (!ranking.trials.empty() && ranking.trials[0].baseline && has_ended && !spec.criteria.breeds)
    text += fmt::format("To compare with the baseline on fresh seeds: rung rerun {}\n", here);

  const bool unfinished = !to_continue.empty();
  text += to_continue;
  if (!unfinished && !ranking.trials.empty()) {
    if (has_test_rows(spec))
      text += fmt::format("On the test rows: rung predict {} --test\n", here);
    const auto out = suggested_destination(ranking.trials[0], folder);
    text += out ? fmt::format("Next: rung best {} --out {}\n", here, *out)
                : fmt::format("Next: rung trials {}\n", here);
  }
  if (failures && ranking.trials.empty() && !are_notices_json()) print_first_failure(catalog, here);
  if (summary == Summary::kAlways) {
    fmt::print("{}", printable(text));
  } else if (unfinished && (progress.state != SweepState::kFailed || failures)) {
    tell_user(text.substr(0, text.size() - 1));
  }

  if (!searched && !unfinished) return kSuccess;
  if (request_failed) return kFailure;
  if (progress.state == SweepState::kInterrupted) return kInterrupted;
  if (progress.state == SweepState::kFailed) throw Error("the sweep stopped: {}", progress.note);
  if (ranking.trials.empty() && !unfinished)
    require_ranking(catalog, folder, {catalog.objective()});
  return ranking.trials.empty() || failed == catalog.trial_count() ? kFailure : kSuccess;
}

Path numbered_folder(const Path& wanted) {
  Path folder = wanted;
  for (int number = 2; exists(folder); ++number)
    folder = fmt::format("{}-{}", wanted.string(), number);
  return folder;
}

int start_and_summarise(std::unique_ptr<NewSweep> sweep, const SweepFolder& folder,
                        const WorkerSupply& workers, Summary summary) {
  print_notes(sweep->warnings());
  sweep->create(folder);
  const SweepSpec spec = sweep->spec();
  Notice created(
      fmt::format("Sweep {}: {} in {}", sweep->name(), size_text(spec), path_text(folder.root())),
      Notice::Kind::kCreated);
  created.folder = folder.root();
  announce(created);
  if (!sweep->precedents().empty()) tell_user(precedents_text(sweep->precedents()));
  if (!sweep->data_summary().empty()) tell_user("Data: " + sweep->data_summary());
  sweep.reset();  // With its temporary files, which a kill would leave behind.

  CatalogWriter catalog = CatalogWriter::open(folder);
  return run_and_summarise(folder, catalog, spec, {.workers = workers}, summary);
}

}  // namespace rung::cli
