#include <fmt/ranges.h>

#include "base/errors.h"
#include "base/event_loop.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/render/display.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "storage/catalog/sweep_lock.h"

namespace rung::cli {
namespace {

struct StatusArguments {
  std::string dir;
  bool watch = false;
  bool json = false;
};

std::string status_text(const Catalog& catalog, const SweepFolder& folder,
                        const SweepStatus& status) {
  const SweepProgress& progress = status.progress;
  std::string text =
      fmt::format("Sweep {}: {}{}{}\n{} of {}: {}; {} trained\n", catalog.settings().name,
                  name_of(progress.state), progress.note.empty() ? "" : "; ", progress.note,
                  catalog.trial_count(), counted(catalog.settings().trials, "trial"),
                  states_text(status.trials), counted(progress.epochs, "epoch"));
  if (status.live) {
    text +=
        fmt::format("Done: {}\n", forecast_text(forecast(catalog, stored_spec(catalog), status)));
  }
  for (const auto& [epoch, count] : status.rung_counts) {
    text += fmt::format("  rung at epoch {}: {}\n", epoch, counted(count, "result"));
  }
  for (const JobRecord& job : status.jobs) {
    text += fmt::format("Job {}\n", job_text(job));
  }
  const Ranking best = rank_trials(catalog, folder, {catalog.objective()});
  print_notes(best.notes);
  if (!best.trials.empty()) text += best_text(best.trials[0], catalog.objective(), folder);
  if (!status.live && progress.state != SweepState::kFinished) {
    text += fmt::format("To continue: rung resume {}\n", path_argument(folder.root()));
  }
  return text;
}

// Returns false if it was interrupted before the sweep ended.
bool watch_sweep(const SweepFolder& folder) {
  constexpr double kSecondsBetweenLooks = 0.2;
  EventLoop loop;
  const StopSignals signals(loop);
  ProgressDisplay display(folder, stdout);
  for (double due = 0; SweepLock::is_held(folder); loop.run_once(kSecondsBetweenLooks)) {
    if (signals.received()) return false;
    if (monotonic_seconds() >= due) due = monotonic_seconds() + display.refresh();
  }
  return true;
}

int show_status(const StatusArguments& arguments) {
  if (arguments.watch && arguments.json) throw InputError("choose one of --watch and --json.");
  const SweepFolder folder(arguments.dir);
  if (arguments.watch && !watch_sweep(folder)) return kInterrupted;
  const Catalog catalog(folder);
  const SweepStatus status = read_status(catalog, folder);
  if (arguments.json) {
    print_json(status_json(catalog, folder, status));
  } else {
    fmt::print("{}", printable(status_text(catalog, folder, status)));
  }
  return kSuccess;
}

void define_status(Command& command) {
  auto& arguments = command.make_options<StatusArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.flag("--watch", arguments.watch, "Keep showing progress until the sweep ends");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_status(arguments); });
}

const CommandEntry kStatusEntry{Section::kLookUp, "status", "Show how far a sweep has got",
                                &define_status};

}  // namespace
}  // namespace rung::cli
