#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "scheduler/control/checkpoint_keeper.h"

namespace rung::cli {
namespace {

struct PruneArguments {
  std::string dir;
  std::optional<std::int64_t> keep;
  bool dry_run = false;
  bool json = false;
};

int prune_sweep(const PruneArguments& arguments) {
  const SweepFolder folder(arguments.dir);
  CatalogWriter catalog = CatalogWriter::open(folder);
  const SweepSpec spec = stored_spec(catalog);
  const auto keep = arguments.keep ? arguments.keep : spec.keep_trials;
  if (keep.value_or(0) < 1) {
    throw InputError(
        "say how many of the best trials keep their checkpoints: add --keep N, with N 1 or more.");
  }
  if (!rank_trials(catalog, folder, {catalog.objective(), *keep}).damaged.empty()) {
    throw Error(
        "one of the checkpoints to be kept is damaged, so nothing was deleted; run `rung "
        "verify --repair` first.");
  }
  const TrialBoard board(spec, catalog);
  CheckpointKeeper keeper(catalog, board);
  const std::vector<TrialId> trials = keeper.surplus(*keep);
  std::uint64_t bytes = 0;
  for (const TrialId trial : trials) {
    for (const CheckpointRecord& checkpoint : catalog.checkpoints(trial))
      bytes += checkpoint.bytes();
    if (!arguments.dry_run) keeper.prune(trial);
  }
  if (!arguments.dry_run) catalog.commit();
  Disk disk;
  for (const TrialContents& contents : keeper.take_changes()) {
    print_notes(describe(CheckpointStore(folder, disk).match_catalog(contents)));
  }

  if (arguments.json) {
    print_json({{"trials", trials}, {"bytes", bytes}, {"dry_run", arguments.dry_run}});
  } else {
    fmt::print("{} the checkpoints of {} ({}){}{}\n",
               arguments.dry_run ? "Would delete" : "Deleted", counted(std::ssize(trials), "trial"),
               format_bytes(bytes), trials.empty() ? "." : ": ", fmt::join(trials, " "));
  }
  return kSuccess;
}

void define_prune(Command& command) {
  auto& arguments = command.make_options<PruneArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("--keep,--keep-trials", "N", arguments.keep,
                 "Keep the best N trials' (default: checkpoints.keep_trials)");
  command.flag("--dry-run", arguments.dry_run, "Only say what would go");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return prune_sweep(arguments); });
}

const CommandEntry kPruneEntry{Section::kMaintain, "prune",
                               "Delete the checkpoints of all but the best trials", &define_prune};

}  // namespace
}  // namespace rung::cli
