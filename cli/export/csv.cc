#include "cli/export/csv.h"

#include <algorithm>
#include <set>

#include "data/tables/csv_writer.h"

namespace rung::cli {
namespace {

void add_csv_cell(CsvWriter& csv, const Json& value) {
  if (value.is_null()) {
    csv.text("");
  } else if (value.is_number_float()) {
    csv.number(value.get<double>());
  } else {
    csv.text(plain_text(value));
  }
}

}  // namespace

std::string trials_csv(const std::vector<TrialRow>& trials) {
  std::set<std::string> metrics;
  Json parameters = Json::object();  // Sets that keep their order.
  Json steps = Json::object(), origin = Json::object(), notes = Json::object();
  for (const TrialRow& trial : trials) {
    for (const auto& [name, value] : trial.metrics) metrics.insert(name);
    for (const auto& [name, value] : trial.parameters.items()) parameters[name] = true;
    steps.update(trial.steps);
    origin.update(trial.origin);
    notes.update(trial.notes);
  }
  std::set<std::string> taken = {"trial", "state", "epochs", "best_epoch", "error"};
  const auto heading = [&taken](const char* prefix, const std::string& name) {
    return taken.insert(name).second ? name : prefix + name;
  };
  CsvWriter csv;
  csv.text("trial").text("state").text("epochs").text("best_epoch");
  for (const auto& [name, value] : steps.items()) csv.text(heading("", name));
  for (const auto& [name, value] : origin.items()) csv.text(heading("", name));
  for (const auto& [name, value] : parameters.items()) csv.text(heading("config.", name));
  for (const std::string& name : metrics) csv.text(heading("metrics.", name));
  for (const auto& [name, value] : notes.items()) csv.text(heading("notes.", name));
  const bool has_excluded = std::ranges::any_of(trials, &TrialRow::excluded);
  if (has_excluded) csv.text("excluded");
  csv.text("error").end_row();
  for (const TrialRow& trial : trials) {
    csv.integer(trial.id).text(name_of(trial.state)).integer(trial.epochs);
    trial.best_epoch ? csv.integer(*trial.best_epoch) : csv.empty();
    for (const Json& part : trial.steps) add_csv_cell(csv, part);
    for (const Json& part : trial.origin) add_csv_cell(csv, part);
    for (const auto& [name, value] : parameters.items()) {
      add_csv_cell(csv, trial.parameters.value(name, Json()));
    }
    for (const std::string& name : metrics) {
      trial.metrics.contains(name) ? csv.number(trial.metrics.at(name)) : csv.empty();
    }
    for (const auto& [name, value] : notes.items())
      add_csv_cell(csv, trial.notes.value(name, Json()));
    if (has_excluded) csv.text(trial.excluded ? "true" : "false");
    csv.text(trial.error).end_row();
  }
  return csv.take();
}

std::string metrics_csv(const Catalog& catalog, std::optional<TrialId> trial) {
  const std::vector<std::string> names = catalog.metric_names(trial);
  CsvWriter csv;
  const bool in_steps = catalog.cadence().in_steps();
  csv.text("trial").text("epoch");
  if (in_steps) csv.text("step");
  for (const std::string& name : names) {
    const bool is_taken = name == "trial" || name == "epoch" || (in_steps && name == "step");
    csv.text(is_taken ? "metrics." + name : name);
  }
  csv.end_row();
  catalog.visit_reports(trial, [&](const ReportRecord& report) {
    csv.integer(report.id.attempt.trial).integer(report.id.epoch);
    if (in_steps) csv.integer(report.step);
    for (const std::string& name : names) {
      report.metrics.contains(name) ? csv.number(report.metrics.at(name)) : csv.empty();
    }
    csv.end_row();
  });
  return csv.take();
}

}  // namespace rung::cli
