#include <set>

#include "base/errors.h"
#include "cli/command.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"
#include "tables/csv_writer.h"

namespace rung::cli {
namespace {

struct MetricsArguments {
  std::string dir;
  std::optional<std::int64_t> trial;
  bool json = false;
  bool csv = false;
};

std::set<std::string> metric_names(const Catalog& catalog, std::optional<TrialId> trial) {
  std::set<std::string> names;
  Rows row = catalog.database().query(
      "SELECT DISTINCT key FROM reports, json_each(metrics) WHERE ?1 IN (-1, trial)",
      trial.value_or(-1));
  while (row.next()) names.insert(row.text(0));
  return names;
}

void print_metrics_csv(const Catalog& catalog, std::optional<TrialId> trial) {
  const std::set<std::string> names = metric_names(catalog, trial);
  CsvWriter csv;
  csv.text("trial").text("epoch");
  for (const std::string& name : names) {
    csv.text(name == "trial" || name == "epoch" ? "metrics." + name : name);
  }
  csv.end_row();
  catalog.visit_reports(trial, [&](const ReportRecord& report) {
    csv.integer(report.id.attempt.trial).integer(report.id.epoch);
    for (const std::string& name : names) {
      report.metrics.contains(name) ? csv.number(report.metrics.at(name)) : csv.empty();
    }
    csv.end_row();
  });
  // Only now: a reader that stalls must not keep the catalog locked.
  print_csv(csv.take());
}

void print_metrics_table(const Catalog& catalog, std::optional<TrialId> trial) {
  const std::set<std::string> names = metric_names(catalog, trial);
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
  fmt::print("{}", table.render());
}

int show_metrics(const MetricsArguments& arguments) {
  if (arguments.json && arguments.csv) throw InputError("choose one of --json and --csv.");
  const Catalog catalog((SweepFolder(arguments.dir)));
  if (arguments.trial) catalog.trial(*arguments.trial);
  if (arguments.json) {
    JsonArrayPrinter array;
    catalog.visit_reports(arguments.trial,
                          [&](const ReportRecord& report) { array.add(report_json(report)); });
    array.finish();
  } else if (arguments.csv) {
    print_metrics_csv(catalog, arguments.trial);
  } else {
    print_metrics_table(catalog, arguments.trial);
  }
  return kSuccess;
}

void define_metrics(Command& command) {
  auto& arguments = command.make_options<MetricsArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("--trial", "ID", arguments.trial, "Only this trial's");
  command.flag("--json", arguments.json, "Print JSON");
  command.flag("--csv", arguments.csv, "Print CSV");
  command.action([&arguments] { return show_metrics(arguments); });
}

const CommandEntry kMetricsEntry{Section::kLookUp, "metrics", "List every epoch's metrics",
                                 &define_metrics};

}  // namespace
}  // namespace rung::cli
