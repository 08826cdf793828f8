#include "cli/trial_run.h"

#include <fmt/ranges.h>

#include "base/console.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/render/sweep_text.h"
#include "scheduler/service/rehearsal.h"

namespace rung::cli {
namespace {

constexpr int kUsualEpochs = 3;

std::string epoch_text(int epoch, const std::string& shown, const std::vector<std::string>& files) {
  return fmt::format("Epoch {:<5} {}\n            {}\n", epoch, shown,
                     files.empty() ? "no weights" : fmt::format("with {}", fmt::join(files, ", ")));
}

std::string seen_text(const Rehearsal& run, const SweepSpec& spec) {
  std::string text;
  if (spec.program.script()) {
    for (const Json& value : run.notes.value(kSeenNote, Json::array())) {
      text += value.contains("epoch")
                  ? epoch_text(value.at("epoch"), value.at("text"), value.at("files"))
                  : fmt::format("No epoch    {}\n            since {}\n",
                                value.at("text").get<std::string>(),
                                value.at("why").get<std::string>());
    }
    return text;
  }
  for (int epoch = 1; epoch <= std::ssize(run.epochs); ++epoch) {
    const std::string shown = metrics_text(run.epochs[epoch - 1], spec.objective().metric);
    const auto files = run.files.find(epoch);
    text += files == run.files.end() ? fmt::format("Epoch {:<5} {}\n", epoch, shown)
                                     : epoch_text(epoch, shown, files->second);
  }
  return text;
}

}  // namespace

int show_trial_run(const NewSweep& sweep, std::optional<int> epochs, const WorkerSupply& workers) {
  if (workers.invites)
    throw InputError("--invite cannot go with a check; check on this host instead.");
  const int last = epochs.value_or(std::min(kUsualEpochs, sweep.spec().max_epochs()));
  tell_user(fmt::format("Training trial 0 for up to {}...", counted(last, "epoch")));
  const auto room = rehearsal_room(sweep, workers);
  const Rehearsal run = rehearse(sweep, SweepFolder(*room / "run"), {last}, workers);
  if (run.interrupted) return kInterrupted;
  if (!run.error.empty()) throw Error("trial 0 fails: {}", run.error);
  print_notes(run.notices);
  fmt::print("{}", printable(seen_text(run, sweep.spec())));
  return kSuccess;
}

}  // namespace rung::cli
