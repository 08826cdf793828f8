#include "cli/render/rerun_report.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"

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

}  // namespace

std::string rerun_text(const Rerun& rerun, const SweepFolder& folder) {
  const Catalog catalog(folder);
  const std::string& metric = catalog.objective().metric;
  Table table({"WAS TRIAL", rerun.metric + " THEN",
               metric == rerun.metric ? "MEAN NOW" : "MEAN " + metric + " NOW", "DEVIATION",
               "SEEDS", "CONFIG"});
  const std::vector<RankedTrial> results = all_results(catalog, folder);
  for (const RankedTrial& result : results) {
    const Rerun::Winner* source = source_of(result, rerun, catalog);
    const RepeatSummary repeats = result.repeats.value_or(RepeatSummary{1, result.metrics});
    table.add({source ? std::to_string(source->trial) : "",
               source && source->value ? number_text(*source->value) : "",
               number_text(repeats.mean.at(metric)),
               repeats.count > 1 ? fmt::format("{:.3g}", repeats.deviation.at(metric)) : "",
               std::to_string(repeats.count), config_text(result.config)});
  }
  return table.render() + printable(best_text(results.front(), catalog.objective(), folder));
}

Json rerun_json(const Rerun& rerun, const SweepFolder& folder) {
  const Catalog catalog(folder);
  Json all = Json::array();
  for (const RankedTrial& result : all_results(catalog, folder)) {
    const Rerun::Winner* source = source_of(result, rerun, catalog);
    all.emplace_back(ranked_json(result, folder))["source"] =
        source ? Json{{"trial", source->trial}, {"value", or_null(source->value)}} : Json();
  }
  return all;
}

}  // namespace rung::cli
