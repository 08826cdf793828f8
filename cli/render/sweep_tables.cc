#include "cli/render/sweep_tables.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/render/sweep_text.h"
#include "cli/render/table.h"

namespace rung::cli {

std::string trials_table(const std::vector<TrialRow>& trials, const std::string& metric) {
  const bool errors =
      std::ranges::any_of(trials, [](const auto& row) { return !row.error.empty(); });
  Table table({"TRIAL", "STATE", "EPOCHS", metric, "CONFIG", errors ? "ERROR" : ""});
  for (const TrialRow& trial : trials) {
    table.add({std::to_string(trial.id), std::string(name_of(trial.state)),
               std::to_string(trial.epochs),
               trial.metrics.contains(metric) ? number_text(trial.metrics.at(metric)) : "",
               config_text(trial.parameters), trial.error});
  }
  return table.render();
}

std::string metrics_table(const Catalog& catalog, std::optional<TrialId> trial) {
  const std::vector<std::string> names = catalog.metric_names(trial);
  std::vector<std::string> headings = {"TRIAL", "EPOCH"};
  headings.insert(headings.end(), names.begin(), names.end());
  Table table(headings);
  catalog.visit_reports(trial, [&](const ReportRecord& report) {
    std::vector<std::string> row = {std::to_string(report.id.attempt.trial),
                                    std::to_string(report.id.epoch)};
    for (const std::string& name : names) {
      row.push_back(report.metrics.contains(name) ? number_text(report.metrics.at(name)) : "");
    }
    table.add(std::move(row));
  });
  return table.render();
}

std::string leaders_table(const Ranking& ranking, const SweepObjective& objective,
                          const SweepFolder& folder) {
  Table table({"TRIAL", "EPOCH", objective.metric, "CONFIG", "WEIGHTS"});
  for (const RankedTrial& ranked : ranking.trials) {
    const auto weights = ranked.weights(folder);
    table.add({std::to_string(ranked.trial), std::to_string(ranked.epoch),
               number_text(ranked.metrics.at(objective.metric)), config_text(ranked.config),
               weights ? path_text(*weights) : "none kept"});
  }
  return table.render();
}

std::string scores_table(const Json& scores) {
  const Json& members = scores.at("members");
  const bool has_accuracy = members[0].contains("accuracy");
  const auto loss = [](const Json& score) { return number_from_json(score.at("loss")); };
  const auto name = [](const Json& score, std::string_view remark) {
    return fmt::format("trial {}{}", to_text(score.at("trial")), remark);
  };
  Table table({fmt::format("ON {} ROWS", to_text(scores.at("rows"))), "LOSS",
               has_accuracy ? "ACCURACY" : ""});
  const auto add = [&](const std::string& label, const Json& score) {
    table.add({label, number_text(loss(score)),
               has_accuracy ? number_text(score.at("accuracy").get<double>()) : ""});
  };
  if (members.size() > 1) add(fmt::format("ensemble of {}", members.size()), scores.at("ensemble"));
  add(name(members[0], members.size() > 1 ? ", the best member in the sweep" : ""), members[0]);
  const auto best =
      std::min_element(members.begin(), members.end(),
                       [&](const Json& a, const Json& b) { return loss(a) < loss(b); });
  if (best != members.begin()) add(name(*best, ", the best member on these rows"), *best);
  return table.render();
}

}  // namespace rung::cli
