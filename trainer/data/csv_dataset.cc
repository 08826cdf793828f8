#include "trainer/data/csv_dataset.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "base/text.h"
#include "tables/csv_number.h"
#include "trainer/data/csv_sample.h"

namespace rung {
namespace {

// YAML reads a column named 7 as a number.
std::string column_name(const Field& field) {
  return field.json().is_number_integer() ? to_text(field.json()) : field.text();
}

std::vector<std::string> header_names(const CsvReader& table, const std::vector<Field>& fields) {
  std::vector<std::string> names;
  for (const Field& field : fields) {
    const DataFile place{field, table.path()};
    names.push_back(table.header()[place.blame([&] { return table.column(column_name(field)); })]);
  }
  return names;
}

CsvReader open_table(const DataSource& source, const std::vector<Field>& targets) {
  CsvOptions options = source.csv;
  options.expected_column = column_name(targets.front());
  return source.inputs.blame([&] { return CsvReader(source.inputs.path, options); });
}

std::vector<std::string> choose_features(const CsvReader& table, const DataSource& source,
                                         const std::vector<std::string>& targets) {
  std::vector<std::string> names = header_names(table, source.feature_columns);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::find(targets, names[i]) == targets.end()) continue;
    source.feature_columns[i].fail("the target cannot also be a feature; take it off this list.");
  }
  if (names.empty()) names = table.header();
  // A column without a name is empty, or the row numbers that pandas and R write.
  std::erase(names, "");
  std::erase(names, "Unnamed: 0");
  for (const std::string& name : targets) std::erase(names, name);
  for (const std::string& name : header_names(table, source.ignored_columns))
    std::erase(names, name);
  if (names.empty()) {
    source.inputs.field.fail(
        fmt::format("{} has no columns to use as features; add some beside the target.",
                    table.path().string()));
  }
  return names;
}

// Numbers in order of value, then text.
bool label_precedes(const std::string& a, const std::string& b) {
  const auto key = [](const std::string& label) {
    const double number = parse_csv_number(label, '.').value_or(INFINITY);
    return std::pair(std::isnan(number) ? INFINITY : number, std::string_view(label));
  };
  return key(a) < key(b);
}

// What is left of a label without the slips of typing: case, spacing and a final full stop. Short
// labels, such as letters and genotypes, may really differ by case alone.
std::string loose_spelling(const std::string& label) {
  if (label.size() <= 2) return label;
  std::string loose;
  for (const unsigned char c : label) {
    if (std::isspace(c) == 0) loose += static_cast<char>(std::tolower(c));
  }
  if (loose.ends_with('.')) loose.pop_back();
  return loose;
}

// A first row with text among its features more likely shows a column of notes than a typo.
void require_numeric_columns(const CsvReader& table, std::span<const std::size_t> features) {
  for (const std::size_t column : features) {
    if (table.cell(column).empty() || table.try_number(column)) continue;
    table.fail(column, fmt::format("'{}' is not a number; correct it, or if the column is no "
                                   "feature, name it under 'ignore' beside 'target'.",
                                   printable(shortened(table.cell(column), 40))));
  }
}

// The rows of one file, as it gives them.
struct RawTable {
  std::vector<double> inputs;
  std::vector<float> targets;
  std::int64_t rows = 0;
};

// Reads the training file and then any other, and so comes to know the classes.
class TableLoader {
 public:
  explicit TableLoader(Preprocessing& preprocessing) : preprocessing_(&preprocessing) {}

  RawTable read(CsvReader& table, const std::vector<std::string>& target_names) {
    std::vector<std::string> names = preprocessing_->columns;
    names.insert(names.end(), target_names.begin(), target_names.end());
    const std::vector<std::size_t> columns = columns_named(table, names);
    const std::span features = std::span(columns).first(preprocessing_->columns.size());
    const std::span targets = std::span(columns).subspan(features.size());
    const auto read_feature = preprocessing_->integer_inputs ? read_index : read_value;
    const ClassIndex known(preprocessing_->class_names);

    RawTable raw;
    for (; table.next(); ++raw.rows) {
      if (raw.rows == 0) require_numeric_columns(table, features);
      for (const std::size_t column : features) raw.inputs.push_back(read_feature(table, column));
      for (const std::size_t column : targets) {
        raw.targets.push_back(static_cast<float>(read_target(table, column, known)));
      }
    }
    if (raw.rows == 0) throw InputError("{} has a header but no rows.", table.path().string());
    return raw;
  }

  // Numbers the labels met so far in order, and renumbers the targets of `raw` to match.
  void settle_classes(RawTable& raw, const Field& target) {
    if (seen_.empty()) return;
    std::vector<std::string> names;
    names.reserve(seen_.size());
    for (const auto& [label, order] : seen_) names.push_back(label);
    std::ranges::sort(names, label_precedes);
    if (names.size() < 2) {
      target.fail(
          fmt::format("every row has the label '{}', so there is nothing to learn; is "
                      "this the right column?",
                      printable(shortened(names[0], 40))));
    }
    const bool probabilities =
        preprocessing_->task == Task::kBinary && only_probabilities_ &&
        (names.size() > 2 || probability(names[0]) != 0 || probability(names[1]) != 1);
    std::vector<float> values(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) {
      values[seen_.at(names[i])] = probabilities ? probability(names[i]) : static_cast<float>(i);
    }
    for (float& value : raw.targets) value = values[static_cast<std::size_t>(value)];
    if (!probabilities) preprocessing_->class_names = std::move(names);
    targets_are_probabilities_ = probabilities;
  }

 private:
  // Negative if the label is no number from 0 to 1.
  static float probability(const std::string& label) {
    const double value = parse_csv_number(label, '.').value_or(-1);
    return value >= 0 && value <= 1 ? static_cast<float>(value) : -1;
  }

  double read_target(const CsvReader& table, std::size_t column, const ClassIndex& known) {
    if (preprocessing_->task == Task::kRegression) return read_value(table, column);
    if (preprocessing_->target_columns.size() > 1 || targets_are_probabilities_) {
      return read_probability(table, column);
    }
    if (!preprocessing_->class_names.empty()) return static_cast<double>(known.read(table, column));

    constexpr std::size_t kMostLabels = 1 << 24;  // As many as float32 can count.
    const auto [entry, added] = seen_.try_emplace(read_label(table, column), seen_.size());
    if (!added) return static_cast<double>(entry->second);
    const auto [spelling, is_distinct] =
        spellings_.try_emplace(loose_spelling(entry->first), entry->first);
    if (!is_distinct) {
      table.fail(column, printable(fmt::format(
                             "'{}' looks like the earlier label '{}'; spell them the same, or more "
                             "differently if they are two classes.",
                             shortened(entry->first, 40), shortened(spelling->second, 40))));
    }
    only_probabilities_ &= probability(entry->first) >= 0;
    if (preprocessing_->task == Task::kBinary && seen_.size() > 2 && !only_probabilities_) {
      table.fail(column, fmt::format("'{}' is a third label, but the loss bce takes two; correct "
                                     "it, or use cross_entropy.",
                                     printable(shortened(entry->first, 40))));
    }
    if (seen_.size() > kMostLabels) table.fail(column, "there are too many different labels.");
    return static_cast<double>(entry->second);
  }

  Preprocessing* preprocessing_;
  std::map<std::string, std::size_t> seen_;       // Labels, with the order in which they came.
  std::map<std::string, std::string> spellings_;  // The same labels, by loose_spelling.
  bool only_probabilities_ = true;
  bool targets_are_probabilities_ = false;
};

void fit_statistics(const RawTable& raw, const RowSelection& rows, Preprocessing& preprocessing) {
  const std::size_t width = preprocessing.columns.size();
  std::vector<double> mean(width);
  std::vector<double> squares(width);
  // Welford's method, under which a constant column has a deviation of exactly 0.
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const double* values = &raw.inputs[rows[row] * width];
    for (std::size_t i = 0; i < width; ++i) {
      const double step = values[i] - mean[i];
      mean[i] += step / static_cast<double>(row + 1);
      squares[i] += step * (values[i] - mean[i]);
    }
  }
  for (double& sum : squares) sum = sum > 0 ? std::sqrt(sum / static_cast<double>(rows.count)) : 1;
  preprocessing.mean = std::move(mean);
  preprocessing.deviation = std::move(squares);
}

std::pair<Array, Array> to_arrays(RawTable raw, const Preprocessing& preprocessing) {
  std::vector<float> inputs(raw.inputs.size());
  preprocessing.standardize<double>(raw.inputs, inputs.data());
  return {Array(std::move(inputs), {raw.rows, std::ssize(preprocessing.columns)}),
          Array(std::move(raw.targets), {raw.rows, std::ssize(preprocessing.target_columns)})};
}

// All that the header and the settings decide.
Preprocessing plan_columns(const CsvReader& table, const DataSource& source,
                           const DatasetOptions& options) {
  Preprocessing plan{.task = options.task,
                     .integer_inputs = options.integer_inputs,
                     .target_columns = header_names(table, source.target_columns)};
  if (options.task != Task::kClasses) {
    plan.target_shape = {std::ssize(plan.target_columns)};
  } else if (plan.target_columns.size() > 1) {
    source.target_columns[1].fail(
        "cross_entropy takes one target column; for several use bce or mse.");
  }
  if (const auto& reused = options.reuse; reused && !reused->columns.empty()) {
    plan.columns = reused->columns;
    plan.mean = reused->mean;
    plan.deviation = reused->deviation;
    if (reused->task == options.task) plan.class_names = reused->class_names;
  } else {
    plan.columns = choose_features(table, source, plan.target_columns);
  }
  plan.input_shape = {std::ssize(plan.columns)};
  return plan;
}

RawTable read_validation_table(const DataSource& source, const DataSource& train,
                               TableLoader& loader) {
  const auto& targets = (source.target_columns.empty() ? train : source).target_columns;
  if (targets.size() != train.target_columns.size()) {
    targets.front().fail("validation must have as many target columns as train.");
  }
  CsvReader table = open_table(source, targets);
  return source.inputs.blame([&] { return loader.read(table, header_names(table, targets)); });
}

}  // namespace

Dataset load_csv_dataset(const DataSettings& settings, const DatasetOptions& options) {
  const DataSource& source = settings.train;
  if (options.integer_inputs && settings.standardize == true) {
    settings.field.fail("an embedding's inputs cannot be standardised; remove 'standardize'.");
  }
  CsvReader table = open_table(source, source.target_columns);
  Dataset dataset{.preprocessing = plan_columns(table, source, options)};
  Preprocessing& preprocessing = dataset.preprocessing;

  TableLoader loader(preprocessing);
  RawTable train =
      source.inputs.blame([&] { return loader.read(table, preprocessing.target_columns); });
  loader.settle_classes(train, source.target_columns.front());
  if (options.task == Task::kClasses) preprocessing.classes = std::ssize(preprocessing.class_names);
  RawTable held;
  if (settings.validation) held = read_validation_table(*settings.validation, source, loader);

  const auto split = settings.split(train.rows, options.sweep_seed);
  if (options.integer_inputs) {
    for (const RawTable* raw : {&train, &held}) {
      if (raw->rows == 0) continue;
      dataset.largest_input = std::max<std::int64_t>(dataset.largest_input,
                                                     std::llround(std::ranges::max(raw->inputs)));
    }
  } else if (!options.reuse && settings.standardize.value_or(true)) {
    fit_statistics(train, split.train, preprocessing);
  }

  const auto [inputs, targets] = to_arrays(std::move(train), preprocessing);
  dataset.train = {inputs, targets, split.train};
  dataset.validation = {inputs, targets, split.validation};
  if (settings.validation) {
    const auto [held_inputs, held_targets] = to_arrays(std::move(held), preprocessing);
    dataset.validation = {held_inputs, held_targets, {.count = held_inputs.rows()}};
  }
  return dataset;
}

}  // namespace rung
