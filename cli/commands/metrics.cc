#include "base/errors.h"
#include "cli/command.h"
#include "cli/export/csv.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_tables.h"
#include "cli/render/sweep_text.h"

namespace rung::cli {
namespace {

struct MetricsArguments {
  std::string dir;
  std::optional<std::int64_t> trial;
  bool json = false;
  bool csv = false;
};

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
    print_csv(metrics_csv(catalog, arguments.trial));
  } else {
    fmt::print("{}", metrics_table(catalog, arguments.trial));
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
