#include <fmt/format.h>

#include <set>

#include "cli/command.h"
#include "cli/sweep_json.h"
#include "cli/sweep_text.h"
#include "cli/table.h"

namespace rung::cli {
namespace {

struct MetricsArguments {
  std::string dir;
  std::optional<std::int64_t> trial;
  bool json = false;
};

void print_metrics_table(const Catalog& catalog, std::optional<TrialId> trial) {
  const Snapshot snapshot(catalog.database());
  std::set<std::string> names;
  catalog.visit_reports(trial, [&](const ReportRecord& report) {
    for (const auto& [name, value] : report.metrics) names.insert(name);
  });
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
  const Catalog catalog((SweepFolder(arguments.dir)));
  if (arguments.trial) catalog.trial(*arguments.trial);
  if (arguments.json) {
    JsonArrayPrinter array;
    catalog.visit_reports(arguments.trial,
                          [&](const ReportRecord& report) { array.add(report_json(report)); });
    array.finish();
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
  command.action([&arguments] { return show_metrics(arguments); });
}

const CommandEntry kMetricsEntry{Section::kLookUp, "metrics", "List every epoch's metrics",
                                 &define_metrics};

}  // namespace
}  // namespace rung::cli
