#include "cli/render/rerun_report.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"
#include "scheduler/progress/paired_difference.h"

namespace rung::cli {

namespace {

std::vector<RankedTrial> all_results(const Catalog& catalog, const SweepFolder& folder) {
  return require_ranking(catalog, folder, {catalog.objective(), INT64_MAX}).trials;
}

// Null for a configuration that `--set trials` added.
const Rerun::Winner* source_of(const RankedTrial& result, const Rerun& rerun,
                               const Catalog& catalog) {
  const std::int64_t configuration = catalog.origin(result.trial).configuration;
  return configuration < std::ssize(rerun.winners) ? &rerun.winners[configuration] : nullptr;
}

std::optional<PairedDifference> difference_of(const RankedTrial& result, const Catalog& catalog) {
  return against_baseline(catalog, catalog.origin(result.trial).configuration);
}

std::string verdict_text(const PairedDifference& difference, const SweepObjective& objective) {
  const auto& interval = difference.interval;
  if (!interval) {
    return fmt::format(
        "is not yet told apart from the baseline: its {} differs by {:+.3g}, on one "
        "seed. Try --seeds 5.",
        objective.metric, difference.mean);
  }
  if (interval->low == 0 && interval->high == 0)
    return fmt::format("is the same as the baseline, on all {} seeds.", difference.pairs);
  const std::string numbers = fmt::format(
      "its {} differs by {:+.3g} (95%: {:+.3g} to {:+.3g}, over {} seeds)", objective.metric,
      difference.mean, interval->low, interval->high, difference.pairs);
  if (difference.is_told_apart()) {
    const bool is_better = (difference.mean < 0) == (objective.mode == Mode::kMin);
    return fmt::format("is {} than the baseline: {}.", is_better ? "better" : "worse", numbers);
  }
  const std::optional<std::int64_t> needed = difference.pairs_to_tell();
  return fmt::format(
      "is not yet told apart from the baseline: {}. {}", numbers,
      needed ? fmt::format("If that difference is real, about {} more would tell: --seeds {}.",
                           *needed - difference.pairs, *needed)
             : "So small a difference would take over a thousand seeds to tell.");
}

}  // namespace

std::string rerun_text(const Rerun& rerun, const SweepFolder& folder) {
  const Catalog catalog(folder);
  const std::string& metric = catalog.objective().metric;
  Table table({"WAS TRIAL", rerun.metric + " THEN",
               metric == rerun.metric ? "MEAN NOW" : "MEAN " + metric + " NOW", "DEVIATION",
               "SEEDS", "CONFIG"});
  const std::vector<RankedTrial> results = all_results(catalog, folder);
  std::string verdicts;
  for (const RankedTrial& result : results) {
    const Rerun::Winner* source = source_of(result, rerun, catalog);
    if (const auto difference = difference_of(result, catalog); difference && source != nullptr) {
      verdicts += fmt::format("Trial {} {}\n", source->trial,
                              verdict_text(*difference, catalog.objective()));
    }
    const RepeatSummary repeats = result.repeats.value_or(RepeatSummary{1, result.metrics});
    table.add(
        {source ? fmt::format("{}{}", source->trial, result.is_baseline ? " (baseline)" : "") : "",
         source && source->value ? number_text(*source->value) : "",
         number_text(repeats.mean.at(metric)),
         repeats.count > 1 ? fmt::format("{:.3g}", repeats.deviation.at(metric)) : "",
         std::to_string(repeats.count), config_text(result.config)});
  }
  return table.render() +
         printable(best_text(results.front(), catalog.objective(), folder) + verdicts);
}

Json rerun_json(const Rerun& rerun, const SweepFolder& folder) {
  const Catalog catalog(folder);
  Json all = Json::array();
  for (const RankedTrial& result : all_results(catalog, folder)) {
    const Rerun::Winner* source = source_of(result, rerun, catalog);
    all.emplace_back(ranked_json(result, catalog, folder))["source"] =
        source ? Json{{"trial", source->trial}, {"value", or_null(source->value)}} : Json();
  }
  return all;
}

}  // namespace rung::cli
