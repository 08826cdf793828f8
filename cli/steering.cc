#include "cli/steering.h"

#include <cctype>

#include "base/lists.h"
#include "base/text.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "scheduler/requests/send.h"
#include "storage/catalog/status.h"

namespace rung::cli {
namespace {

std::string new_best_text(const Catalog& catalog, const SweepFolder& folder) {
  const Ranking ranking = rank_trials(catalog, folder, {catalog.objective()});
  if (ranking.trials.empty()) return "";
  const RankedTrial& best = ranking.trials[0];
  std::string text = best_text(best, catalog.objective(), folder);
  if (best.checkpoint || catalog.trials_with_checkpoints().empty()) return text;
  return text + fmt::format("To train its weights again: rung resume {} --trial {} --{}s {}\n",
                            path_argument(folder.root()), best.trial, best.cadence.unit(),
                            catalog.reached(best.trial, catalog.trial(best.trial).epochs));
}

std::string what_follows(const SweepFolder& folder, const SteeringCommand& command,
                         const ChangeRecord& change) {
  const Catalog catalog(folder);
  if (std::holds_alternative<StopTrials>(command) || std::holds_alternative<DrawNoMore>(command))
    return "";
  if (std::holds_alternative<ExcludeTrials>(command)) return new_best_text(catalog, folder);
  std::string text;
  const std::string here = path_argument(folder.root());
  const SweepSettings& settings = catalog.settings();
  if (std::holds_alternative<AddTrial>(command)) {
    text = fmt::format("  config   {}\n", config_text(catalog.config(change.trials.front())));
  } else if (settings.space_since >= settings.trials && !settings.criteria.breeds) {
    text = fmt::format("The sweep has drawn all its {}. For more: rung set {} trials=N\n",
                       counted(settings.trials, "trial"), here);
  }
  const SweepStatus status = read_status(catalog, folder);
  if (status.live || status.progress.state == SweepState::kFinished) return text;
  return text + fmt::format("The sweep is not running. To continue: rung resume {}\n", here);
}

}  // namespace

std::vector<TrialId> trial_ids(const std::vector<std::string>& words) {
  return transformed(words, [](const std::string& word) {
    if (const auto id = parse_number<TrialId>(word)) return *id;
    throw InputError("'{}' is no trial's id; give numbers, with spaces between.", excerpt(word));
  });
}

int send_and_tell(const SweepFolder& folder, const SteeringCommand& command, bool as_json,
                  std::string_view otherwise) {
  ChangeRecord change = send_command(folder, command);
  if (as_json) {
    print_json(to_json(change));
  } else if (change.text.empty()) {
    fmt::print("{}\n", otherwise);
  } else {
    change.text[0] = static_cast<char>(std::toupper(change.text[0]));
    fmt::print("{}", printable(change.text + ".\n" + what_follows(folder, command, change)));
  }
  return kSuccess;
}

}  // namespace rung::cli
