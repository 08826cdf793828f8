#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/sweep_json.h"
#include "cli/sweep_text.h"

namespace rung::cli {
namespace {

struct StatusArguments {
  std::string dir;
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
  for (const auto& [epoch, count] : status.rung_counts) {
    text += fmt::format("  rung at epoch {}: {}\n", epoch, counted(count, "result"));
  }
  for (const JobRecord& job : status.jobs) {
    text += fmt::format("Job {}: {}{}\n", job.id, job.state,
                        job.reason.empty() ? "" : " (" + job.reason + ")");
  }
  const Ranking best = rank_trials(catalog, folder, {catalog.objective()});
  print_notes(best.notes);
  if (!best.trials.empty()) text += best_text(best.trials[0], catalog.objective(), folder);
  if (!status.live && progress.state != SweepState::kFinished) {
    text += fmt::format("To continue: rung resume {}\n", path_argument(folder.root()));
  }
  return text;
}

int show_status(const StatusArguments& arguments) {
  const SweepFolder folder(arguments.dir);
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
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_status(arguments); });
}

const CommandEntry kStatusEntry{Section::kLookUp, "status", "Show how far a sweep has got",
                                &define_status};

}  // namespace
}  // namespace rung::cli
