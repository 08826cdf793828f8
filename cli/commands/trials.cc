#include "base/errors.h"
#include "cli/command.h"
#include "cli/export/csv.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_tables.h"
#include "cli/render/sweep_text.h"
#include "storage/catalog/trial_query.h"

namespace rung::cli {
namespace {

struct TrialsArguments {
  std::string dir;
  std::vector<std::string> where;
  std::string sort;
  std::optional<std::int64_t> limit;
  bool json = false;
  bool csv = false;
};

int show_trials(const TrialsArguments& arguments) {
  if (arguments.json && arguments.csv) throw InputError("choose one of --json and --csv.");
  if (arguments.limit.value_or(1) < 1) {
    throw InputError("--limit is {}; give 1 or more.", *arguments.limit);
  }
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  const TrialRows rows(catalog, folder);
  const TrialFilter filter(arguments.where, rows);
  const TrialOrder order(arguments.sort, rows, catalog.criteria().indexed());
  const std::vector<TrialRow> trials =
      select_trials(rows, filter, order, arguments.limit.value_or(INT64_MAX));
  if (arguments.json) {
    JsonArrayPrinter array;
    for (const TrialRow& row : trials) array.add(trial_json(catalog, rows, row.id));
    array.finish();
  } else if (arguments.csv) {
    print_csv(trials_csv(trials));
  } else {
    fmt::print("{}", trials_table(trials, catalog, order.names()));
  }
  return kSuccess;
}

void define_trials(Command& command) {
  auto& arguments = command.make_options<TrialsArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("--where", "TEST", arguments.where,
                 "Only trials that pass, as in 'lr<0.01 and state=completed'");
  command.option("--sort", "NAME", arguments.sort,
                 "Order by a parameter or metric; NAME:desc for the greatest first");
  command.option("--limit", "N", arguments.limit, "At most N trials");
  command.flag("--json", arguments.json, "Print JSON");
  command.flag("--csv", arguments.csv, "Print CSV");
  command.action([&arguments] { return show_trials(arguments); });
}

const CommandEntry kTrialsEntry{Section::kLookUp, "trials", "List the trials", &define_trials};

}  // namespace
}  // namespace rung::cli
