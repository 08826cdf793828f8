#include "scheduler/simulation/recordings.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/lists.h"
#include "data/tables/csv_reader.h"

namespace rung {
namespace {

constexpr const char* kSecondsColumn = "epoch_seconds";
constexpr double kLongestEpochSeconds = 1e9;

std::vector<std::size_t> find_epoch_columns(const CsvReader& table, const SweepSpec& spec,
                                            const std::string& metric) {
  // One that is the same in every epoch, such as a model's size, needs only one column.
  const auto constant = table.find_column(metric);
  if (constant && metric != spec.objective().metric && !table.find_column(metric + "_1")) {
    return std::vector(spec.max_epochs(), *constant);
  }
  std::vector<std::size_t> columns;
  for (int epoch = 1; epoch <= spec.max_epochs(); ++epoch) {
    if (const auto column = table.find_column(fmt::format("{}_{}", metric, epoch))) {
      columns.push_back(*column);
    } else if (epoch == 1) {
      throw InputError(
          "{0} has no column '{1}_1'; it needs one row for each curve, with the values of {1} in "
          "columns {1}_1, {1}_2 and so on.",
          table.path().string(), metric);
    } else {
      throw InputError(
          "{} has no column '{}_{}', but max_epochs is {}; add --set scheduler.max_epochs={}.",
          table.path().string(), metric, epoch, spec.max_epochs(), epoch - 1);
    }
  }
  return columns;
}

// A column that holds one of the space's settings.
class SettingColumn {
 public:
  SettingColumn(std::string name, std::size_t column, const Space& space)
      : name_(std::move(name)), column_(column) {
    for (const Parameter& parameter : space.parameters()) {
      if (parameter.name != name_) continue;
      choices_.insert(choices_.end(), parameter.choices.begin(), parameter.choices.end());
      is_range_ = choices_.empty();
      is_required_ = is_range_ && !parameter.condition;
    }
  }

  void read(const CsvReader& table, Json& settings) const {
    const std::string_view cell = table.cell(column_);
    if (cell.empty() && !is_required_) return;
    settings[name_] = is_range_ ? Json(table.finite_number(column_)) : value(table, cell);
  }

 private:
  // A cell has no type of its own: TRUE may be a choice's true, ReLU its relu, and 01 its text.
  Json value(const CsvReader& table, std::string_view cell) const {
    const std::optional<double> number = table.try_number(column_);
    if (std::ranges::find(choices_, Json(cell)) != choices_.end()) return cell;
    for (const Json& choice : choices_) {
      if (choice.is_boolean() && number == (choice.get<bool>() ? 1 : 0)) return choice;
      if (choice.is_primitive() && !choice.is_string()) continue;
      if (folded_column_name(plain_text(choice)) == folded_column_name(cell)) return choice;
    }
    return number && std::isfinite(*number) ? Json(*number) : Json(cell);
  }

  std::string name_;
  std::size_t column_;
  std::vector<Json> choices_;
  bool is_range_ = false;
  bool is_required_ = false;
};

double read_epoch_seconds(const CsvReader& table, std::size_t column) {
  const double seconds = table.finite_number(column);
  if (seconds <= 0 || seconds > kLongestEpochSeconds) {
    table.fail(column, "an epoch must take more than 0 seconds, and at most a billion.");
  }
  return seconds;
}

// A child's curve begins with its ancestors', which are among the `earlier`.
Curve recorded_curve(const Catalog& catalog, TrialId trial, const Recording& earlier) {
  Curve curve{.trial = trial};
  curve.settings = catalog.config(trial);
  if (const Origin origin = catalog.origin(trial); origin.parent) {
    const auto parent = std::ranges::lower_bound(earlier.curves, origin.parent, {}, &Curve::trial);
    curve.epochs = parent->epochs;
    curve.epochs.resize(origin.epoch);
  }
  std::map<AttemptId, double> busy_since;
  for (const AttemptRecord& attempt : catalog.attempts(trial)) {
    busy_since[attempt.id] = attempt.started;
  }
  const Curve::Epoch unknown{std::vector<double>(earlier.metrics.size(), NAN)};
  catalog.visit_reports(trial, [&](const ReportRecord& report) {
    if (report.id.epoch > std::ssize(curve.epochs)) curve.epochs.resize(report.id.epoch, unknown);
    Curve::Epoch& epoch = curve.epochs.at(report.id.epoch - 1);
    for (std::size_t i = 0; i < earlier.metrics.size(); ++i) {
      const auto value = report.metrics.find(earlier.metrics[i]);
      if (value != report.metrics.end()) epoch.values[i] = value->second;
    }
    const double began = std::exchange(busy_since[report.id.attempt], report.time);
    epoch.seconds = std::max(0.0, report.time - began);
  });
  return curve;
}

}  // namespace

Recording read_recording(const Path& csv, const std::string& encoding, const SweepSpec& spec) {
  CsvReader table(csv, {.expected_column = spec.objective().metric + "_1", .encoding = encoding});
  const std::vector<std::string> metrics = spec.criteria.scored_metrics();
  const auto epoch_columns = transformed(
      metrics, [&](const std::string& metric) { return find_epoch_columns(table, spec, metric); });
  const std::optional<std::size_t> seconds_column = table.find_column(kSecondsColumn);
  std::vector<SettingColumn> setting_columns;
  for (const std::string& name : setting_names(spec.space)) {
    if (const auto column = table.find_column(name)) {
      setting_columns.emplace_back(name, *column, spec.space);
    }
  }

  Recording recording{.metrics = metrics, .timed = seconds_column.has_value()};
  while (table.next()) {
    Curve& curve = recording.curves.emplace_back();
    for (const SettingColumn& column : setting_columns) column.read(table, curve.settings);
    const double seconds = seconds_column ? read_epoch_seconds(table, *seconds_column) : 1;
    curve.epochs.resize(spec.max_epochs(), {.seconds = seconds});
    for (const std::vector<std::size_t>& columns : epoch_columns) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        curve.epochs[i].values.push_back(table.cell(columns[i]).empty() ? NAN
                                                                        : table.number(columns[i]));
      }
    }
  }
  if (recording.curves.empty()) {
    throw InputError("{} has a header but no rows; add one for each curve.", csv.string());
  }
  return recording;
}

Recording read_recording(const Catalog& catalog, const std::vector<std::string>& metrics) {
  const Snapshot snapshot = catalog.snapshot();
  const int max_epochs = stored_spec(catalog).max_epochs();
  Recording recording{.metrics = metrics, .timed = true};
  for (const TrialRecord& trial : catalog.trials()) {
    Curve curve = recorded_curve(catalog, trial.id, recording);
    if (trial.state == TrialState::kFailed) curve.end = Curve::End::kFailed;
    if (trial.state == TrialState::kCompleted && trial.epochs < max_epochs) {
      curve.end = Curve::End::kFinished;
    }
    if (!curve.epochs.empty() || curve.end == Curve::End::kFailed) {
      recording.curves.push_back(std::move(curve));
    }
  }
  for (std::size_t i = 0; i < metrics.size(); ++i) {
    const auto has_value = [i](const Curve& curve) {
      return std::ranges::any_of(
          curve.epochs, [i](const Curve::Epoch& epoch) { return std::isfinite(epoch.values[i]); });
    };
    if (std::ranges::any_of(recording.curves, has_value)) continue;
    throw InputError("the sweep '{}' has recorded no finite {}, so there is nothing to replay.",
                     catalog.settings().name, metrics[i]);
  }
  return recording;
}

}  // namespace rung
