#include "cli/sweep_run.h"

#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "base/console.h"
#include "base/text.h"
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

const TrainFurther* request_in(const SchedulerOptions& options) {
  return std::get_if<TrainFurther>(&options.controller.commands.front());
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
  if (const TrainFurther* request = request_in(options)) {
    return command + fmt::format(" --trial {} --{}s {}", request->trial, spec.cadence.unit(),
                                 spec.cadence.due(request->epochs));
  }
  if (progress.epochs >= spec.limits.total_epochs.value_or(INT64_MAX)) {
    command +=
        fmt::format(" --set {}={}", spec.budget_key(), spec.cadence.length(2 * progress.epochs));
  }
  return failures && progress.state == SweepState::kFailed ? command + " --retry-failed" : command;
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

  const auto states = catalog.trials_by_state();
  const bool failures = states.at(TrialState::kFailed) > 0;
  const TrainFurther* request = request_in(options);
  const TrialState requested = request ? catalog.trial(request->trial).state : TrialState::kPending;
  const bool met = requested == TrialState::kCompleted || requested == TrialState::kStopped;
  const std::string headline = progress.note.substr(0, progress.note.find('\n'));
  const std::string took = format_duration(wall_seconds() - progress.started);
  std::string text =
      request
          ? fmt::format("Trial {} is {} at {}, after {}.\n", request->trial, name_of(requested),
                        spec.cadence.place(catalog.trial(request->trial).epochs), took)
          : fmt::format("Sweep {} {} after {}{}{}\n{}: {}; {} trained.\n", catalog.settings().name,
                        outcome_words(progress.state), took, progress.note.empty() ? "." : ": ",
                        headline, counted(catalog.trial_count(), "trial"), states_text(states),
                        trained_text(progress, spec.cadence));
  const Ranking ranking = rank_trials(catalog, folder, {catalog.objective()});
  print_notes(ranking.notes);
  if (!ranking.trials.empty()) text += best_text(ranking.trials[0], catalog.objective(), folder);

  const bool has_front = spec.criteria.objectives.size() > 1 && !ranking.trials.empty();
  if (has_front) text += fmt::format("For the other trade-offs: rung best {} --pareto\n", here);

  const bool unfinished = request ? !met : progress.state != SweepState::kFinished;
  if (unfinished) {
    text +=
        fmt::format("To continue: {}\n", resume_command(progress, spec, options, failures, here));
  } else if (!ranking.trials.empty()) {
    if (has_test_rows(spec))
      text += fmt::format("On the test rows: rung predict {} --test\n", here);
    const auto weights = ranking.trials[0].weights(folder);
    const bool saved = weights && !is_for_from_pretrained(*weights) &&
                       !ranking.trials[0].measured(folder).is_one_of_several;
    text += saved ? fmt::format("Next: rung best {} --out model.pt\n", here)
            : ranking.trials[0].checkpoint ? fmt::format("Next: rung best {} --out model/\n", here)
                                           : fmt::format("Next: rung trials {}\n", here);
  }
  if (failures && ranking.trials.empty() && !are_notices_json()) print_first_failure(catalog, here);
  if (summary == Summary::kAlways) {
    fmt::print("{}", printable(text));
  } else if (unfinished && (progress.state != SweepState::kFailed || failures)) {
    tell_user(text.substr(0, text.size() - 1));
  }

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
