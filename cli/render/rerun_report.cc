#include "cli/render/rerun_report.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"

namespace rung::cli {

std::vector<RerunRow> rerun_rows(const SweepFolder& folder) {
  const Catalog catalog(folder);
  Ranking ranking = require_ranking(catalog, folder, {catalog.objective(), INT64_MAX});
  std::vector<RerunRow> rows;
  rows.reserve(ranking.trials.size());
  for (RankedTrial& result : ranking.trials) {
    rows.push_back({catalog.origin(result.trial).configuration, std::move(result)});
  }
  return rows;
}

std::string rerun_text(const std::vector<RerunRow>& rows, const std::string& source_metric,
                       const SweepFolder& folder) {
  const Catalog catalog(folder);
  const std::string& metric = catalog.objective().metric;
  Table table({"WAS TRIAL", source_metric + " THEN",
               metric == source_metric ? "MEAN NOW" : "MEAN " + metric + " NOW", "DEVIATION",
               "SEEDS", "CONFIG"});
  for (const RerunRow& row : rows) {
    const RepeatSummary repeats = row.result.repeats.value_or(RepeatSummary{1, row.result.metrics});
    table.add({row.source ? std::to_string(row.source->trial) : "",
               row.source && row.source->value ? number_text(*row.source->value) : "",
               number_text(repeats.mean.at(metric)),
               repeats.count > 1 ? fmt::format("{:.3g}", repeats.deviation.at(metric)) : "",
               std::to_string(repeats.count), config_text(row.result.config)});
  }
  return table.render() + printable(best_text(rows.front().result, catalog.objective(), folder));
}

Json rerun_json(const std::vector<RerunRow>& rows, const SweepFolder& folder) {
  Json all = Json::array();
  for (const RerunRow& row : rows) {
    Json& entry = all.emplace_back(ranked_json(row.result, folder));
    entry["source"] = nullptr;
    if (!row.source) continue;
    entry["source"] = {{"trial", row.source->trial},
                       {"value", row.source->value ? Json(*row.source->value) : Json()}};
  }
  return all;
}

}  // namespace rung::cli
