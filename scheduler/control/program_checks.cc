#include "scheduler/control/program_checks.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "storage/catalog/contenders.h"

namespace rung {
namespace {

// By epoch, up to the `last`. A loss that is missing or not finite is NaN.
std::vector<double> losses_of(const Catalog& catalog, TrialId trial, int last) {
  std::vector<double> losses(last, std::nan(""));
  catalog.visit_reports(trial, [&](const ReportRecord& report) {
    if (const auto loss = catalog.ranker().loss(report.metrics); loss && report.id.epoch <= last)
      losses[report.id.epoch - 1] = *loss;
  });
  return losses;
}

// The last rise of the loss must be large beside both its fall so far and its earlier rises.
bool ends_in_a_jump(const std::vector<double>& losses) {
  if (losses.size() < 2) return false;
  const double before = losses[losses.size() - 2];
  const double jump = losses.back() - before;
  double largest_slip = 0;
  for (std::size_t i = 1; i + 1 < losses.size(); ++i) {
    largest_slip = std::max(largest_slip, losses[i] - losses[i - 1]);
  }
  // After a single epoch there is only the loss's own size to go by.
  const double gain = losses.size() > 2 ? std::abs(losses.front() - before) : std::abs(before);
  return jump > std::max({gain / 2, 3 * largest_slip, std::abs(before) / 10});
}

}  // namespace

std::optional<std::string> jump_on_resume(const SweepSpec& spec, const Catalog& catalog,
                                          TrialId trial, int epoch) {
  if (!spec.program.is_users_code() || !spec.program.can_pause()) return std::nullopt;
  const std::vector<double> losses = losses_of(catalog, trial, epoch);
  if (!ends_in_a_jump(losses)) return std::nullopt;
  const Ranker& ranker = catalog.ranker();
  return fmt::format(
      "trial {}'s {} jumped from {:.4g} to {:.4g} when it went on from its checkpoint of epoch {}. "
      "To see whether the script resumes exactly, run: rung check FILE --pause",
      trial, ranker.metric(), ranker.value(losses[epoch - 2]), ranker.value(losses.back()),
      epoch - 1);
}

std::optional<std::string> nothing_to_breed_from(const SweepSpec& spec, const Catalog& catalog,
                                                 const TrialRecord& trial) {
  const bool awaits_its_round = trial.state == TrialState::kPaused && trial.epochs >= trial.goal;
  if (!spec.criteria.breeds || !awaits_its_round || !catalog.checkpoints(trial.id).empty())
    return std::nullopt;
  return fmt::format(
      "trial {} saved no checkpoint by epoch {}, and pbt starts new trials from checkpoints. Have "
      "it save one, as trial.epochs(model=...) does.",
      trial.id, trial.epochs);
}

std::optional<std::string> identical_repeats(const SweepSpec& spec, const Catalog& catalog,
                                             TrialId trial) {
  const std::optional<ScriptSpec>& script = spec.program.script();
  if (!script || !spec.repeat_seed || script->mentions("trial.seed") ||
      script->mentions("trial.repeat"))
    return std::nullopt;
  const auto repeats = contender_of(catalog, trial);
  const auto curve_of = [&](int repeat) {
    const TrialId id = repeats->results[repeat].trial;
    return losses_of(catalog, id, catalog.trial(id).epochs);
  };
  const auto are_same = [](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
  };
  if (!repeats || repeats->results.size() != 2 ||
      !std::ranges::equal(curve_of(0), curve_of(1), are_same))
    return std::nullopt;
  Json words = script->run;
  words.insert(words.end(), {"--seed", "$trial.seed"});
  return fmt::format(
      "two repeats gave the very same {}, so the script seems to fix its own seed.\n"
      "Pass it each repeat's, by whatever option it has for that, as in:\n  --set {}",
      spec.objective().metric, shell_quoted("script.run=" + to_text(words)));
}

}  // namespace rung
