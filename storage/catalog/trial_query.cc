#include "storage/catalog/trial_query.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "storage/catalog/status.h"
#include "storage/catalog/sweep_lock.h"

namespace rung {
namespace {

std::string_view without_spaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// Removes from `text` all up to and including `separator`, and returns what came before it.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return without_spaces(taken);
}

std::optional<double> whole_text_as_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

bool can_be_ordered(const std::optional<Json>& value) {
  return value && !value->is_null() && !(value->is_number() && std::isnan(value->get<double>()));
}

}  // namespace

std::optional<Json> TrialRow::value(std::string_view name) const {
  if (name == "trial") return Json(id);
  if (name == "state") return Json(name_of(state));
  if (name == "epochs") return Json(epochs);
  if (name == "best_epoch") return best_epoch ? Json(*best_epoch) : Json();
  const auto after = [name](std::string_view prefix) {
    return std::string(name.starts_with(prefix) ? name.substr(prefix.size()) : name);
  };
  for (const std::string& key : {std::string(name), after("config.")}) {
    if (const auto found = parameters.find(key); found != parameters.end()) return *found;
  }
  for (const std::string& key : {std::string(name), after("metrics.")}) {
    if (const auto found = metrics.find(key); found != metrics.end()) return Json(found->second);
  }
  return std::nullopt;
}

TrialRows::TrialRows(const Catalog& catalog, const SweepFolder& folder)
    : catalog_(catalog), live_(SweepLock::is_held(folder)) {}

TrialRow TrialRows::at(TrialId id) const {
  const Snapshot snapshot = catalog_.snapshot();
  TrialRecord trial = catalog_.trial(id);
  TrialRow row{.id = id,
               .state = present_state(trial, live_),
               .epochs = trial.epochs,
               .error = std::move(trial.error),
               .parameters = flattened(catalog_.config(id))};
  if (const auto best = catalog_.best_epoch(id, catalog_.objective().metric)) {
    row.best_epoch = best->epoch;
  }
  if (auto report = catalog_.report(id, row.best_epoch.value_or(row.epochs))) {
    row.metrics = std::move(report->metrics);
  }
  return row;
}

void TrialRows::visit(const std::function<bool(TrialRow)>& visit) const {
  const Snapshot snapshot = catalog_.snapshot();
  const std::int64_t count = catalog_.trial_count();
  for (TrialId id = 0; id < count && visit(at(id));) ++id;
}

void TrialRows::require_name(const std::string& name, std::string_view option) const {
  std::set<std::string> names;
  bool known =
      std::ranges::count(catalog_.settings().objectives, name, &SweepObjective::metric) > 0;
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
  for (const std::string& expression : expressions) parse(expression);
  const std::vector<std::string_view> states = {"pending", "running",   "paused",
                                                "stopped", "completed", "failed"};
  for (const Comparison& comparison : comparisons_) {
    rows.require_name(comparison.name, "--where");
    if (comparison.name == "state" && std::ranges::count(states, comparison.text) == 0) {
      throw InputError("--where: there is no state '{}'; {}", comparison.text,
                       suggestion(comparison.text, states));
    }
  }
}

void TrialFilter::parse(std::string_view expression) {
  const auto malformed = [expression](std::string_view why) {
    return InputError(
        "--where '{}' {}. Write it as in --where 'lr<0.01 and state=completed', in quotes, with "
        "one of = != < <= > >=.",
        shortened(expression, 200), why);
  };
  std::string_view rest = expression;
  do {
    const std::size_t start = rest.find_first_of("=!<>");
    if (start == std::string_view::npos) throw malformed("lacks a comparison");
    const std::size_t length = rest.substr(start + 1).starts_with('=') ? 2 : 1;
    Comparison& comparison = comparisons_.emplace_back();
    comparison.name = without_spaces(rest.substr(0, start));
    comparison.relation = rest.substr(start, length);
    if (comparison.name.empty() || comparison.relation == "!") throw malformed("is malformed");
    rest = without_spaces(rest.substr(start + length));
    if (rest.starts_with('"') || rest.starts_with('\'')) {
      const std::size_t close = rest.find(rest[0], 1);
      if (close == std::string_view::npos) throw malformed("lacks a closing quote");
      comparison.text = rest.substr(1, close - 1);
      rest.remove_prefix(close + 1);
      if (!take_until(rest, " and ").empty()) throw malformed("goes on after a closing quote");
    } else {
      comparison.text = take_until(rest, " and ");
      if (comparison.text.empty()) throw malformed("lacks a value");
      if (comparison.text.find_first_of("=<>") != std::string::npos) {
        throw malformed("has comparisons that are not joined by 'and'");
      }
      comparison.number = whole_text_as_number(comparison.text);
    }
    if (comparison.relation.find_first_of("<>") == 0 && !comparison.number) {
      throw malformed("orders by something that is not a number");
    }
  } while (!rest.empty());
}

bool TrialFilter::Comparison::holds_for(const Json& value) const {
  if (!number || !value.is_number()) {
    const bool same = (value.is_string() ? value.get<std::string>() : to_text(value)) == text;
    return relation == "!=" ? !same : relation[0] == '=' && same;
  }
  const double left = value.get<double>(), right = *number;
  const bool same = left == right || (std::isnan(left) && std::isnan(right));
  if (relation == "!=") return !same;
  return (same && relation.ends_with('=')) || (relation[0] == '<' && left < right) ||
         (relation[0] == '>' && left > right);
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
