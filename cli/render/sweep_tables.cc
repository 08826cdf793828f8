#include "cli/render/sweep_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"

namespace rung::cli {
namespace {

std::string metric_cell(const Metrics& metrics, const std::string& name) {
  return metrics.contains(name) ? number_text(metrics.at(name)) : "";
}

std::string value_cell(const std::optional<Json>& value) {
  if (!value) return "";
  return value->is_number_float() ? number_text(value->get<double>()) : value_text(*value);
}

// Whether `name`, as --sort reads it, is one of the columns that the table always has.
bool is_always_shown(const std::string& name, const std::vector<TrialRow>& trials,
                     const Catalog& catalog) {
  if (name == "trial" || name == "state") return true;
  if (name == "epochs") return !catalog.cadence().in_steps();
  const bool is_scored = std::ranges::count(catalog.criteria().scored_metrics(), name) > 0;
  return std::ranges::all_of(trials, [&](const TrialRow& row) {
    if (row.parameters.contains(name)) return false;
    if (is_scored || row.metrics.contains(name)) return is_scored;
    return row.origin.contains(name) || (name == "steps" && row.steps.contains(name));
  });
}

}  // namespace

std::string trials_table(const std::vector<TrialRow>& trials, const Catalog& catalog,
                         std::vector<std::string> sorted_by) {
  std::erase_if(sorted_by,
                [&](const std::string& name) { return is_always_shown(name, trials, catalog); });
  const Criteria& criteria = catalog.criteria();
  const bool errors =
      std::ranges::any_of(trials, [](const auto& row) { return !row.error.empty(); });
  const std::vector<std::string> metrics = criteria.scored_metrics();
  std::vector<std::string> headings = {"TRIAL", "STATE", unit_heading(catalog.cadence()) + 'S'};
  if (criteria.repeats) headings.insert(headings.end(), {"CONFIGURATION", "REPEAT"});
  if (criteria.breeds) headings.emplace_back("PARENT");
  headings.insert(headings.end(), metrics.begin(), metrics.end());
  for (const std::string& name : sorted_by) {
    headings.push_back(std::ranges::count(metrics, name) > 0 ? "config." + name : name);
  }
  headings.insert(headings.end(), {"CONFIG", errors ? "ERROR" : ""});
  Table table(headings);
  for (const TrialRow& trial : trials) {
    std::vector<std::string> row = {std::to_string(trial.id),
                                    std::string(trial.excluded ? "excluded" : name_of(trial.state)),
                                    std::to_string(catalog.reached(trial.id, trial.epochs))};
    for (const Json& part : trial.origin) row.push_back(part.is_null() ? "" : to_text(part));
    for (const std::string& metric : metrics) row.push_back(metric_cell(trial.metrics, metric));
    for (const std::string& name : sorted_by) row.push_back(value_cell(trial.value(name)));
    row.insert(row.end(), {config_text(trial.parameters), trial.error});
    table.add(std::move(row));
  }
  return table.render();
}

std::string metrics_table(const Catalog& catalog, std::optional<TrialId> trial) {
  const std::vector<std::string> names = catalog.metric_names(trial);
  std::vector<std::string> headings = {"TRIAL", unit_heading(catalog.cadence())};
  headings.insert(headings.end(), names.begin(), names.end());
  Table table(headings);
  catalog.visit_reports(trial, [&](const ReportRecord& report) {
    std::vector<std::string> row = {
        std::to_string(report.id.attempt.trial),
        std::to_string(report.step > 0 ? report.step : report.id.epoch)};
    for (const std::string& name : names) row.push_back(metric_cell(report.metrics, name));
    table.add(std::move(row));
  });
  return table.render();
}

std::string leaders_table(const Ranking& ranking, const SweepObjective& objective,
                          const Criteria& criteria, const SweepFolder& folder) {
  std::vector<std::string> metrics = criteria.scored_metrics();
  if (objective != criteria.objectives.front()) metrics = {objective.metric};
  std::vector<std::string> headings = {"TRIAL", unit_heading(ranking.trials.front().cadence)};
  if (criteria.repeats) headings.emplace_back("REPEATS");
  for (const std::string& name : metrics)
    headings.push_back(criteria.repeats ? "MEAN " + name : name);
  headings.insert(headings.end(), {"CONFIG", "WEIGHTS"});
  Table table(headings);
  for (const RankedTrial& ranked : ranking.trials) {
    std::vector<std::string> row = {std::to_string(ranked.trial), std::to_string(ranked.reached)};
    if (ranked.repeats) row.push_back(std::to_string(ranked.repeats->count));
    for (const std::string& name : metrics) {
      row.push_back(ranked.repeats ? mean_text(*ranked.repeats, name)
                                   : metric_cell(ranked.metrics, name));
    }
    auto weights = ranked.weights(folder);
    if (!weights && ranked.checkpoint) weights = folder.checkpoint(ranked.checkpoint->id);
    row.insert(row.end(),
               {config_text(ranked.config), weights ? path_text(*weights) : "none kept"});
    table.add(std::move(row));
  }
  return table.render();
}

std::string scores_table(const Json& scores) {
  const Json& members = scores.at("members");
  const auto loss = [](const Json& score) { return number_from_json(score.at("loss")); };
  const auto name = [](const Json& score, std::string_view remark) {
    return fmt::format("trial {}{}", to_text(score.at("trial")), remark);
  };
  std::vector<std::string> headings = {fmt::format("ON {} ROWS", to_text(scores.at("rows")))};
  for (const auto& [metric, value] : scores.at("ensemble").items()) {
    for (char& c : headings.emplace_back(metric)) c = static_cast<char>(std::toupper(c));
  }
  Table table(headings);
  const auto add = [&](const std::string& label, const Json& score) {
    std::vector<std::string> row = {label};
    for (const auto& [metric, value] : scores.at("ensemble").items())
      row.push_back(number_text(number_from_json(score.at(metric))));
    table.add(std::move(row));
  };
  if (members.size() > 1) add(fmt::format("ensemble of {}", members.size()), scores.at("ensemble"));
  add(name(members[0], members.size() > 1 ? ", the best member in the sweep" : ""), members[0]);
  const auto best =
      std::min_element(members.begin(), members.end(),
                       [&](const Json& a, const Json& b) { return loss(a) < loss(b); });
  if (best != members.begin()) add(name(*best, ", the best member on these rows"), *best);
  return table.render();
}

std::string columns_table(const Json& columns) {
  if (columns.empty()) return "";
  Table table({"COLUMN", "USE", "DETAIL"});
  for (const Json& column : columns)
    table.add({shortened(column.value("name", ""), 40), column.at("use"), column.at("detail")});
  return table.render();
}

}  // namespace rung::cli
