#include <algorithm>
#include <set>

#include "base/errors.h"
#include "cli/command.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"
#include "storage/catalog/trial_query.h"
#include "tables/csv_writer.h"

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

std::vector<TrialRow> select_trials(const Catalog& catalog, const TrialRows& rows,
                                    const TrialsArguments& arguments) {
  const TrialFilter filter(arguments.where, rows);
  const TrialOrder order(arguments.sort, rows, catalog.settings().objectives);
  const std::int64_t limit = arguments.limit.value_or(INT64_MAX);
  const auto before = [&order](const TrialRow& a, const TrialRow& b) { return order.before(a, b); };
  // A heap with the last on top, so that --limit also limits memory.
  std::vector<TrialRow> selected;
  rows.visit([&](TrialRow row) {
    if (!filter.accepts(row)) return true;
    selected.push_back(std::move(row));
    if (order.empty()) return std::ssize(selected) < limit;
    std::ranges::push_heap(selected, before);
    if (std::ssize(selected) > limit) {
      std::ranges::pop_heap(selected, before);
      selected.pop_back();
    }
    return true;
  });
  if (!order.empty()) std::ranges::sort_heap(selected, before);
  return selected;
}

void print_trials_table(const std::vector<TrialRow>& trials, const std::string& metric) {
  const bool errors =
      std::ranges::any_of(trials, [](const auto& row) { return !row.error.empty(); });
  Table table({"TRIAL", "STATE", "EPOCHS", metric, "CONFIG", errors ? "ERROR" : ""});
  for (const TrialRow& trial : trials) {
    table.add({std::to_string(trial.id), std::string(name_of(trial.state)),
               std::to_string(trial.epochs),
               trial.metrics.contains(metric) ? number_text(trial.metrics.at(metric)) : "",
               config_text(trial.parameters), trial.error});
  }
  fmt::print("{}", table.render());
}

void add_csv_cell(CsvWriter& csv, const Json& value) {
  if (value.is_null()) {
    csv.text("");
  } else if (value.is_number_float()) {
    csv.number(value.get<double>());
  } else {
    csv.text(value.is_string() ? value.get<std::string>() : to_text(value));
  }
}

void print_trials_csv(const std::vector<TrialRow>& trials) {
  std::set<std::string> metrics;
  Json parameters = Json::object();  // A set that keeps the sweep file's order.
  for (const TrialRow& trial : trials) {
    for (const auto& [name, value] : trial.metrics) metrics.insert(name);
    for (const auto& [name, value] : trial.parameters.items()) parameters[name] = true;
  }
  std::set<std::string> taken = {"trial", "state", "epochs", "best_epoch", "error"};
  const auto heading = [&taken](const char* prefix, const std::string& name) {
    return taken.insert(name).second ? name : prefix + name;
  };
  CsvWriter csv;
  csv.text("trial").text("state").text("epochs").text("best_epoch");
  for (const auto& [name, value] : parameters.items()) csv.text(heading("config.", name));
  for (const std::string& name : metrics) csv.text(heading("metrics.", name));
  csv.text("error").end_row();
  for (const TrialRow& trial : trials) {
    csv.integer(trial.id).text(name_of(trial.state)).integer(trial.epochs);
    trial.best_epoch ? csv.integer(*trial.best_epoch) : csv.empty();
    for (const auto& [name, value] : parameters.items()) {
      add_csv_cell(csv, trial.parameters.value(name, Json()));
    }
    for (const std::string& name : metrics) {
      trial.metrics.contains(name) ? csv.number(trial.metrics.at(name)) : csv.empty();
    }
    csv.text(trial.error).end_row();
  }
  print_csv(csv.take());
}

int show_trials(const TrialsArguments& arguments) {
  if (arguments.json && arguments.csv) throw InputError("choose one of --json and --csv.");
  if (arguments.limit.value_or(1) < 1) {
    throw InputError("--limit is {}; give 1 or more.", *arguments.limit);
  }
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  const TrialRows rows(catalog, folder);
  const std::vector<TrialRow> trials = select_trials(catalog, rows, arguments);
  if (arguments.json) {
    JsonArrayPrinter array;
    for (const TrialRow& row : trials) array.add(trial_json(catalog, row.id, rows.live()));
    array.finish();
  } else if (arguments.csv) {
    print_trials_csv(trials);
  } else {
    print_trials_table(trials, catalog.objective().metric);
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
