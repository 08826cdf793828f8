#include "storage/catalog/trial_query.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/errors.h"
#include "base/lists.h"
#include "base/text.h"
#include "storage/catalog/status.h"
#include "storage/catalog/sweep_lock.h"

namespace rung {
namespace {

bool can_be_ordered(const std::optional<Json>& value) {
  return value && !value->is_null() && !(value->is_number() && std::isnan(value->get<double>()));
}

// A list, or a mistyped number, would otherwise be taken for a word that no trial happens to have.
void require_plausible_value(const Comparison& comparison, const TrialRows& rows) {
  const std::string& text = comparison.text;
  if (comparison.is_quoted || comparison.number || text == "null") return;
  bool is_had = false, has_numbers = false, has_others = false;
  rows.visit([&](const TrialRow& row) {
    const std::optional<Json> value = row.value(comparison.name);
    if (!value || value->is_null()) return true;
    (value->is_number() ? has_numbers : has_others) = true;
    is_had = plain_text(*value) == text;
    return !is_had;
  });
  if (is_had) return;
  if (text.find_first_of("[{") != 0 && text.find_first_of(", |&") != std::string::npos) {
    throw InputError(
        "--where: a comparison takes one value, and no trial's {} is '{}'. For a range, join two "
        "comparisons with 'and'.",
        comparison.name, excerpt(text));
  }
  if (has_numbers && !has_others)
    throw InputError("--where: {} is a number, and '{}' is not.", comparison.name, excerpt(text));
}

}  // namespace

std::optional<Json> TrialRow::value(std::string_view name) const {
  if (name == "trial") return Json(id);
  if (name == "state") return Json(name_of(state));
  if (name == "epochs") return Json(epochs);
  if (name == "best_epoch") return or_null(best_epoch);
  const auto after = [name](std::string_view prefix) {
    return std::string(name.starts_with(prefix) ? name.substr(prefix.size()) : name);
  };
  for (const std::string& key : {std::string(name), after("config.")}) {
    if (const auto found = parameters.find(key); found != parameters.end()) return *found;
  }
  for (const std::string& key : {std::string(name), after("metrics.")}) {
    if (const auto found = metrics.find(key); found != metrics.end()) return Json(found->second);
  }
  if (const auto found = origin.find(name); found != origin.end()) return *found;
  if (const auto found = steps.find(name); found != steps.end()) return *found;
  if (const auto found = notes.find(after("notes.")); found != notes.end()) return *found;
  if (name == "excluded") return Json(excluded);
  if (name == "no_value") return Json(no_value);
  return std::nullopt;
}

TrialRows::TrialRows(const Catalog& catalog, const SweepFolder& folder)
    : catalog_(catalog), live_(SweepLock::is_held(folder)) {}

Json TrialRows::origin_json(TrialId id) const {
  const Origin origin = catalog_.origin(id);
  if (catalog_.criteria().repeats) {
    return {{"configuration", origin.configuration}, {"repeat", origin.repeat}};
  }
  if (!catalog_.criteria().breeds) return Json::object();
  return {{"parent", or_null(origin.parent)}};
}

Json TrialRows::steps_json(TrialId id, int epochs, std::optional<int> best_epoch) const {
  if (!catalog_.cadence().in_steps()) return Json::object();
  return {{"steps", catalog_.reached(id, epochs)},
          {"best_step", best_epoch ? Json(catalog_.reached(id, *best_epoch)) : Json()}};
}

TrialRow TrialRows::at(TrialId id) const {
  const Snapshot snapshot = catalog_.snapshot();
  TrialRecord trial = catalog_.trial(id);
  TrialRow row{.id = id,
               .state = present_state(trial, live_),
               .epochs = trial.epochs,
               .error = std::move(trial.error),
               .parameters = flattened(catalog_.config(id)),
               .origin = origin_json(id),
               .notes = flattened(catalog_.notes(id)),
               .excluded = trial.excluded};
  if (const auto best = catalog_.best_epoch(id, catalog_.objective().metric)) {
    row.best_epoch = best->epoch;
  }
  row.steps = steps_json(id, row.epochs, row.best_epoch);
  if (auto report = catalog_.report(id, row.best_epoch.value_or(row.epochs))) {
    row.metrics = std::move(report->metrics);
  }
  const auto value = row.metrics.find(catalog_.objective().metric);
  row.no_value =
      value == row.metrics.end() ? row.state == TrialState::kFailed : !std::isfinite(value->second);
  return row;
}

void TrialRows::visit(const std::function<bool(TrialRow)>& visit) const {
  const Snapshot snapshot = catalog_.snapshot();
  const std::int64_t count = catalog_.trial_count();
  for (TrialId id = 0; id < count && visit(at(id));) ++id;
}

void TrialRows::require_name(const std::string& name, std::string_view option) const {
  std::set<std::string> names;
  bool known = std::ranges::count(catalog_.criteria().indexed(), name, &SweepObjective::metric) > 0;
  visit([&](const TrialRow& row) {
    known = known || row.value(name);
    names.insert({"trial", "state", "epochs", "best_epoch"});
    for (const auto& [parameter, value] : row.parameters.items()) names.insert(parameter);
    for (const auto& [metric, value] : row.metrics) names.insert(metric);
    return !known;
  });
  if (known || names.empty()) return;
  throw InputError("{}: no trial has a parameter or metric '{}'; {}", option, name,
                   suggestion(name, {names.begin(), names.end()}));
}

TrialFilter::TrialFilter(const std::vector<std::string>& expressions, const TrialRows& rows) {
  for (const std::string& expression : expressions) {
    std::ranges::move(parse_comparisons(expression, "--where",
                                        "--where 'lr<0.01 and state=completed', in quotes"),
                      std::back_inserter(comparisons_));
  }
  const std::vector states(kNamesOf<TrialState>.begin(), kNamesOf<TrialState>.end());
  for (const Comparison& comparison : comparisons_) {
    rows.require_name(comparison.name, "--where");
    if (comparison.name == "state" && std::ranges::count(states, comparison.text) == 0) {
      throw InputError("--where: there is no state '{}'; {}", comparison.text,
                       suggestion(comparison.text, states));
    }
    require_plausible_value(comparison, rows);
  }
}

bool TrialFilter::accepts(const TrialRow& row) const {
  return std::ranges::all_of(comparisons_, [&row](const Comparison& comparison) {
    const auto value = row.value(comparison.name);
    return value && comparison.holds_for(*value);
  });
}

TrialOrder::TrialOrder(std::string_view keys, const TrialRows& rows,
                       const std::vector<SweepObjective>& tracked) {
  while (!keys.empty()) {
    Key key{std::string(take_until(keys, ","))};
    if (key.name.ends_with(":asc") || key.name.ends_with(":desc")) {
      key.descending = key.name.ends_with(":desc");
      key.name.erase(key.name.rfind(':'));
    } else {
      key.descending = std::ranges::count(tracked, SweepObjective{key.name, Mode::kMax}) > 0;
    }
    rows.require_name(key.name, "--sort");
    keys_.push_back(std::move(key));
  }
}

std::vector<std::string> TrialOrder::names() const { return transformed(keys_, &Key::name); }

bool TrialOrder::before(const TrialRow& a, const TrialRow& b) const {
  for (const Key& key : keys_) {
    const auto left = a.value(key.name), right = b.value(key.name);
    if (can_be_ordered(left) != can_be_ordered(right)) return can_be_ordered(left);
    if (can_be_ordered(left) && *left != *right) return (*left < *right) != key.descending;
  }
  return a.id < b.id;
}

std::vector<TrialRow> select_trials(const TrialRows& rows, const TrialFilter& filter,
                                    const TrialOrder& order, std::int64_t limit) {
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

std::function<bool(TrialId)> where_filter(const std::vector<std::string>& expressions,
                                          const Catalog& catalog, const SweepFolder& folder) {
  if (expressions.empty()) return {};
  const TrialRows rows(catalog, folder);
  return [rows, filter = TrialFilter(expressions, rows)](TrialId id) {
    return filter.accepts(rows.at(id));
  };
}

}  // namespace rung
