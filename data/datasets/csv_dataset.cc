#include "data/datasets/csv_dataset.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "data/datasets/column_survey.h"
#include "data/datasets/feature_reader.h"
#include "data/datasets/table_fitting.h"
#include "data/datasets/target_reader.h"

namespace rung {
namespace {

// If an aggregate's initialiser throws, GCC 14 destroys the defaulted members before it twice. So
// the preprocessing is made first.
LoadedData nothing_read(Preprocessing preprocessing) {
  return {.preprocessing = std::move(preprocessing)};
}

// Whether the last row's first target is the sum of many above it.
bool ends_in_total(const RawTable& table, std::size_t targets) {
  constexpr int kFewestTerms = 10;
  const std::size_t last = table.targets.size() - targets;
  double sum = 0;
  int terms = 0;
  for (std::size_t i = 0; i < last; i += targets) {
    sum += table.targets[i];
    terms += table.targets[i] != 0 ? 1 : 0;
  }
  return terms >= kFewestTerms && std::abs(table.targets[last] - sum) < 1e-5 * std::abs(sum);
}

class TableLoader {
 public:
  TableLoader(const DataSettings& settings, const DatasetOptions& options)
      : settings_(settings),
        options_(options),
        fits_(!options.reuse && !options.integer_inputs),
        table_(open_table(settings.train, settings.train.target_columns)),
        data_(nothing_read(plan())),
        targets_(data_.preprocessing) {}

  LoadedData load() {
    Preprocessing& preprocessing = data_.preprocessing;
    const DataSource& source = settings_.train;
    if (fits_) {
      source.inputs.blame([&] { survey(); });
      table_ = open_table(source, source.target_columns);
    }
    RawTable train;
    source.inputs.blame([&] { read(table_, preprocessing.target_columns, fits_, train); });
    if (fits_ && options_.task == Task::kRegression &&
        ends_in_total(train, preprocessing.target_columns.size())) {
      source.inputs.field.fail(fmt::format(
          "the last row of {} is a total: its '{}' is the sum of all the others. Delete that row.",
          table_.path().string(), printable(preprocessing.target_columns.front())));
    }
    targets_.settle_classes(train.targets, source.target_columns.front());
    if (options_.task == Task::kClasses)
      preprocessing.classes = std::ssize(preprocessing.class_names);
    data_.skipped_rows = train.skipped;
    for (const HeldOut* set : {&settings_.validation, &settings_.test}) {
      if (settings_.all_rows && set->files) read_other(*set->files, fits_, train);
    }

    data_.split = Split::make(settings_, targets_of(train), options_.task, options_.sweep_seed);
    if (fits_)
      fit_table(settings_, candidates_, data_.split.fitting, train, preprocessing, data_.report);
    data_.train = to_samples(std::move(train));
    data_.validation = samples_of(settings_.validation);
    data_.test = samples_of(settings_.test);
    complete_report();
    return std::move(data_);
  }

 private:
  // All that the header and the settings decide.
  Preprocessing plan() {
    const DataSource& source = settings_.train;
    Preprocessing plan{.task = options_.task,
                       .integer_inputs = options_.integer_inputs,
                       .missing_words = source.missing_words,
                       .target_columns = header_names(table_, source.target_columns)};
    if (options_.task != Task::kClasses) {
      plan.target_shape = {std::ssize(plan.target_columns)};
    } else if (plan.target_columns.size() > 1) {
      source.target_columns[1].fail(
          "cross_entropy takes one target column; for several use bce or mse.");
    }
    const auto& reused = options_.reuse;
    if (!reused || reused->columns.empty()) {
      candidates_ = candidate_columns(table_, source);
      plan.columns = names_of(candidates_);
      plan.input_shape = {std::ssize(plan.columns)};
      return plan;
    }
    plan.input_shape = reused->input_shape;
    plan.columns = reused->columns;
    plan.mean = reused->mean;
    plan.deviation = reused->deviation;
    plan.fill = reused->fill;
    plan.encodings = reused->encodings;
    plan.clip = reused->clip;
    if (plan.missing_words.empty()) plan.missing_words = reused->missing_words;
    if (reused->task == options_.task) plan.class_names = reused->class_names;
    for (const ColumnChoice& choice : source.column_choices) {
      const auto column = table_.find_column(choice.field.name());
      for (std::size_t i = 0; choice.date_order && i < plan.encodings.size(); ++i) {
        if (table_.find_column(plan.columns[i]) == column)
          plan.encodings[i].date_order = choice.date_order;
      }
    }
    return plan;
  }

  // Goes through the training file once, to decide the kind of each column.
  void survey() {
    Preprocessing& preprocessing = data_.preprocessing;
    const std::vector<std::size_t> targets = columns_named(table_, preprocessing.target_columns);
    std::vector<ColumnSurvey> surveys;
    for (const std::size_t column : columns_named(table_, preprocessing.columns))
      surveys.emplace_back(table_, column);
    while (table_.next()) {
      if (targets_.is_missing(table_, targets)) continue;
      for (ColumnSurvey& column : surveys) column.add(preprocessing.missing_words);
    }
    for (std::size_t i = 0; i < surveys.size(); ++i) {
      const ColumnChoice* choice = candidates_[i].choice;
      preprocessing.encodings.push_back(surveys[i].decide(choice));
      if (surveys[i].is_mixed() && choice == nullptr) mixed_.push_back(candidates_[i].name);
    }
  }

  void read(CsvReader& table, const std::vector<std::string>& target_names, bool learn,
            RawTable& raw) {
    Preprocessing& preprocessing = data_.preprocessing;
    std::vector<std::string> names = preprocessing.columns;
    names.insert(names.end(), target_names.begin(), target_names.end());
    std::vector<std::size_t> columns = columns_named(table, names);
    const std::vector targets(columns.end() - std::ssize(target_names), columns.end());
    columns.resize(preprocessing.columns.size());
    using enum FeatureReader::NewCategories;
    FeatureReader features(table, columns, preprocessing, learn ? kAreLearnt : kAreMissing);

    std::int64_t rows = 0;
    for (raw.skipped.clear(); table.next(); ++rows) {
      if (targets_.is_missing(table, targets)) {
        raw.skipped.push_back(rows);
        continue;
      }
      features.read(raw.inputs);
      for (const std::size_t column : targets)
        raw.targets.push_back(static_cast<float>(targets_.read(table, column)));
      ++raw.rows;
    }
    const std::string file = table.path().string();
    if (rows == 0) throw InputError("{} has a header but no rows.", file);
    if (rows == std::ssize(raw.skipped))
      throw InputError("no row of {} has a target; is this the right column?", file);
    if (!raw.skipped.empty()) {
      data_.report.notes.push_back(fmt::format("left out {} without a target, of {} in {}.",
                                               counted(std::ssize(raw.skipped), "row"), rows,
                                               file));
    }
    for (std::size_t i = 0; learn && i < preprocessing.encodings.size(); ++i)
      preprocessing.encodings[i].categories = features.categories(i);
  }

  void read_other(const DataSource& source, bool learn, RawTable& raw) {
    const auto& targets = (source.target_columns.empty() ? settings_.train : source).target_columns;
    if (targets.size() != settings_.train.target_columns.size())
      targets.front().fail("this must have as many target columns as train.");
    CsvReader table = open_table(source, targets);
    source.inputs.blame([&] { read(table, header_names(table, targets), learn, raw); });
  }

  std::optional<Samples> samples_of(const HeldOut& set) {
    if (!set.files || settings_.all_rows) return std::nullopt;
    RawTable raw;
    read_other(*set.files, /*learn=*/false, raw);
    return to_samples(std::move(raw));
  }

  Array targets_of(const RawTable& raw) const {
    return {raw.targets, {raw.rows, std::ssize(data_.preprocessing.target_columns)}};
  }

  Samples to_samples(RawTable raw) {
    const Preprocessing& preprocessing = data_.preprocessing;
    const std::vector<std::int64_t> shape = {raw.rows, std::ssize(preprocessing.columns)};
    if (options_.integer_inputs) {
      data_.largest_input =
          std::max<std::int64_t>(data_.largest_input, std::llround(std::ranges::max(raw.inputs)));
    }
    // Encoding now saves time and memory, unless it makes the rows wider.
    if (preprocessing.input_shape != preprocessing.raw_shape())
      return {Array(std::move(raw.inputs), shape), targets_of(raw), /*are_raw=*/true};
    std::vector<float> inputs(raw.inputs.size());
    Encoder(preprocessing).encode<double>(raw.inputs, inputs.data());
    return {Array(std::move(inputs), shape), targets_of(raw)};
  }

  // Of a column that fit_table has not spoken of.
  TableReport::Column describe(const std::string& name) const {
    const Preprocessing& data = data_.preprocessing;
    if (std::ranges::count(data.target_columns, name) > 0) {
      const std::string labels = joined(data.class_names);
      return {name, "target",
              labels.empty()
                  ? "numbers"
                  : fmt::format("{} classes: {}", data.class_names.size(), shortened(labels, 50))};
    }
    if (std::ranges::count(data.columns, name) == 0) return {name, "left out", ""};
    return {name, "feature", options_.reuse ? "as for the initial weights" : "an index"};
  }

  void complete_report() {
    TableReport& report = data_.report;
    const std::vector<TableReport::Column> fitted = std::exchange(report.columns, {});
    for (const std::string& name : table_.header()) {
      if (name.empty()) continue;
      const auto found = std::ranges::find(fitted, name, &TableReport::Column::name);
      report.columns.push_back(found == fitted.end() ? describe(name) : *found);
    }
    for (const std::string& name : mixed_) {
      if (std::ranges::count(data_.preprocessing.columns, name) == 0) continue;
      report.notes.push_back(fmt::format(
          "column '{}' has both numbers and words, so it is taken as a category; if the words mean "
          "no value, list them under `missing`.",
          name));
    }
  }

  const DataSettings& settings_;
  const DatasetOptions& options_;
  bool fits_;  // The preprocessing is to be learnt from this table.
  CsvReader table_;
  std::vector<Candidate> candidates_;
  LoadedData data_;
  TargetReader targets_;
  std::vector<std::string> mixed_;
};

}  // namespace

LoadedData load_tables(const DataSettings& settings, const DatasetOptions& options) {
  for (const char* key : {"standardize", "bins"}) {
    const auto field = settings.field.find(key);
    if (options.integer_inputs && field && field->json() != false)
      field->fail(fmt::format("an embedding takes its inputs as they are; remove '{}'.", key));
  }
  return TableLoader(settings, options).load();
}

}  // namespace rung
