#include "cli/pause_report.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace rung::cli {
namespace {

std::string advice_on_state(const PauseCheck& check) {
  if (check.unsaved.empty()) {
    return "Something that changes from epoch to epoch is not in the checkpoint. Give every "
           "optimizer, learning-rate scheduler and scaler to trial.epochs(...), and each loader to "
           "its loaders=[...]. A `script` must itself save and restore them, and its generators.\n";
  }
  return fmt::format("Probably left out of trial.epochs(...):\n  {}\n",
                     fmt::join(check.unsaved, "\n  "));
}

std::string verdict_text(const PauseCheck& check) {
  const auto& [epoch, detail] = check.divergence;
  if (check.outcome == PauseCheck::Outcome::kNotRepeatable) {
    return fmt::format(
        "The script is not repeatable anyway: two straight runs part at epoch {}, where {}.\n"
        "So what a pause does cannot be told. Look for a generator with no seed, or an operation "
        "that is not deterministic (see torch.use_deterministic_algorithms).\n{}",
        epoch, detail, check.unsaved.empty() ? "" : advice_on_state(check));
  }
  if (check.outcome == PauseCheck::Outcome::kChangedByPause) {
    return fmt::format(
        "A pause changes the result: the paused run parts at epoch {}, where {}.\n{}", epoch,
        detail, advice_on_state(check));
  }
  if (!check.saves_checkpoints) {
    return "The script is repeatable, but saves no checkpoint, so it is stopped instead of "
           "paused, and a kill sends it back to epoch 1. Give its model to trial.epochs(...).\n";
  }
  if (check.epochs == 1)
    return "The script is repeatable. With a single epoch, it is never paused.\n";
  return fmt::format("The script resumes exactly: over {}, a pause after each changed nothing.\n",
                     counted(check.epochs, "epoch"));
}

}  // namespace

std::string pause_check_text(const PauseCheck& check) {
  std::string text = verdict_text(check);
  if (check.outcome == PauseCheck::Outcome::kNotRepeatable || check.ignored.empty()) return text;
  return text + fmt::format("Not compared, since they differ between any two runs: {}\n",
                            fmt::join(check.ignored, ", "));
}

}  // namespace rung::cli
