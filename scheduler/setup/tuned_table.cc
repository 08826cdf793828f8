#include "scheduler/setup/tuned_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/yaml/document.h"
#include "data/datasets/column_fitting.h"
#include "data/datasets/csv_sample.h"
#include "data/datasets/target_kind.h"

namespace rung {
namespace {

struct TableOutline {
  std::int64_t rows = 0;        // That have a target.
  std::int64_t measures = 0;    // Columns of numbers or dates.
  std::int64_t categories = 0;  // Of the other columns together.
  bool is_classification = false;
};

TableOutline outline_of(const DataSource& source) {
  CsvReader table = open_table(source, source.target_columns);
  const auto targets = columns_named(table, header_names(table, source.target_columns));
  ColumnSurvey target(table, targets.front());
  std::vector<ColumnSurvey> features;
  for (const std::size_t column : columns_named(table, names_of(candidate_columns(table, source))))
    features.emplace_back(table, column);
  TableOutline outline;
  while (table.next()) {
    if (is_missing_label(table, targets.front(), source.missing_words)) continue;
    ++outline.rows;
    target.add(source.missing_words);
    for (ColumnSurvey& column : features) column.add(source.missing_words);
  }
  for (const ColumnSurvey& column : features) {
    if (column.is_numeric() || column.is_of_dates()) {
      ++outline.measures;
    } else {
      outline.categories += std::min(column.distinct_values(), kMostCategories);
    }
  }
  // Stray words among the targets would otherwise become classes.
  if (target.is_numeric()) target.decide(nullptr);
  outline.is_classification = targets.size() == 1 && holds_labels(target, outline.rows);
  if (!target.is_numeric() && target.distinct_values() > 20 &&
      std::cmp_greater(2 * target.distinct_values(), outline.rows)) {
    throw InputError(
        "most rows of {} have a '{}' of their own, which is no number either, so it "
        "cannot be predicted; is this the right column?",
        table.path().string(), printable(table.header()[targets.front()]));
  }
  return outline;
}

// How much to train, so that the sweep takes about kSeconds of one core.
struct Effort {
  static constexpr double kSeconds = 70;
  static constexpr std::int64_t kEpochs = 16;

  explicit Effort(const TableOutline& table) {
    const auto rows = static_cast<double>(table.rows);
    // A few dozen validation rows would choose by luck, so small tables are cross-validated.
    folds = table.rows < 3000 ? std::clamp<std::int64_t>(table.rows, 2, 5) : 1;
    // Finer bins need more rows, and make the first layer slower.
    bins = std::min<std::int64_t>(std::lround(std::sqrt(rows) / 8), 24);
    bins = std::min(bins, 320 / std::max<std::int64_t>(table.measures, 1));
    batch_size = table.rows < 1000 ? 32 : table.rows < 5000 ? 64 : 128;
    width = table.rows < 3000 ? 128 : 192;

    const auto inputs = static_cast<double>(table.measures * (bins + 1) + table.categories);
    const double weights = static_cast<double>(width) * (inputs + 1.5 * static_cast<double>(width));
    const double step_seconds =
        1.5e-4 + 1e-9 * weights + static_cast<double>(batch_size) * (1e-10 * weights + 2e-6);
    // Few trials stop halfway, and up to half of the configurations go on to the other folds.
    const double trainings_per_trial = 1 + static_cast<double>(folds - 1) / 2;
    const double affordable = kSeconds / trainings_per_trial / step_seconds;
    constexpr double kPasses = 40, kFewestSteps = 480, kFewestTrials = 8, kMostTrials = 48;
    const double steps =
        std::min(std::max(kPasses * rows / static_cast<double>(batch_size), kFewestSteps),
                 affordable / kFewestTrials);
    trials = 2 * std::lround(std::min(affordable / steps, kMostTrials) / 2);
    samples_per_epoch = std::max<std::int64_t>(1, std::lround(steps / kEpochs)) * batch_size;
  }

  std::int64_t folds;
  std::int64_t bins;
  std::int64_t batch_size;
  std::int64_t width;
  std::int64_t trials;
  std::int64_t samples_per_epoch;
};

// In a `trainer` section, text that starts with one $ would name a value of the space.
std::string literal(const std::string& text) {
  return to_text(text.size() > 1 && text.starts_with('$') ? '$' + text : text);
}

std::string literals(const std::vector<std::string>& texts) {
  std::vector<std::string> each(texts.size());
  std::ranges::transform(texts, each.begin(), literal);
  return texts.size() == 1 ? each.front() : fmt::format("[{}]", fmt::join(each, ", "));
}

// "cars" for cars.csv.gz.
std::string sweep_name(const Path& table) {
  const std::string name = (table.extension() == ".gz" ? table.stem() : table).stem();
  return name.empty() || name.starts_with('.') ? "table" : shortened(printable(name), 40);
}

// The keys that the rest of the sweep file depends on, as the user's overrides leave them.
YamlDocument premises_of(const TableTuning& tuning) {
  Json train = {{"csv", tuning.table.string()}, {"target", tuning.targets}};
  if (!tuning.ignored.empty()) train["ignore"] = tuning.ignored;
  if (!tuning.encoding.empty()) train["encoding"] = tuning.encoding;
  YamlDocument document = YamlDocument::adopt({{"scheduler", {{"max_epochs", Effort::kEpochs}}},
                                               {"trainer", {{"data", {{"train", train}}}}}},
                                              tuning.table);
  for (const std::string& assignment : tuning.overrides) {
    if (assignment.starts_with("trainer.data.train") ||
        assignment.starts_with("scheduler.max_epochs")) {
      document.set(assignment);
    }
  }
  return document;
}

constexpr const char* kTableSweep =
    R"(# Written by `rung tune`. After editing it: rung run FILE --dir NEW
name: {name}
{aim}trials: {trials}
{repeats}{limits}
space:
  lr: {{loguniform: [1e-3, 1e-2]}}
  weight_decay: {{loguniform: [1e-2, 1]}}
  dropout: {{uniform: [0, 0.3]}}
  depth: {{int: [2, 3]}}
  hidden: {{choice: [{narrow}, {wide}]}}
  activation: {{choice: [relu, silu]}}
search: auto
# Trials are judged late and mildly, since an ensemble needs several good models.
scheduler: {{type: auto, min_epochs: {halfway}, max_epochs: {epochs}, reduction_factor: 2}}

trainer:
  data:
    train:
      {format}: {table}{encoding}
      target: {targets}
      {ignore}
      # columns: {{zip: category}}  # To overrule what `rung check FILE` shows.
    validation: {validation}
    # test: 0.1  # Rows that only `rung predict DIR --test` sees.
    bins: {bins}
    samples_per_epoch: {samples}
  model:
    - repeat: {{times: $depth, layers: [{{linear: $hidden}}, $activation, {{dropout: $dropout}}]}}
    - linear: auto
  loss: {loss}
  optimizer: {{type: adamw, lr: $lr, weight_decay: $weight_decay, betas: [0.9, 0.99]}}
  schedule: {{type: cosine, warmup_epochs: 1}}
  batch_size: {batch_size}
)";

}  // namespace

std::string sweep_for_table(const TableTuning& tuning) {
  const YamlDocument premises = premises_of(tuning);
  const std::int64_t epochs = premises.root().at("scheduler").at("max_epochs").integer(1);
  const TableOutline table =
      outline_of(DataSettings::parse(premises.root().at("trainer").at("data"), {}).train);
  const Effort effort(table);
  const bool classifies =
      tuning.task.empty() ? table.is_classification : tuning.task == "classification";
  std::string aim;
  if (tuning.metric) aim += fmt::format("metric: {}\n", to_text(*tuning.metric));
  if (!tuning.mode.empty()) aim += fmt::format("mode: {}\n", tuning.mode);
  constexpr std::int64_t kMostValidated = 10'000;
  const std::string validation = effort.folds > 1 ? fmt::format("{{folds: {}}}", effort.folds)
                                 : table.rows > 10 * kMostValidated
                                     ? fmt::format("{{rows: {}}}", kMostValidated)
                                     : "0.1";
  using fmt::arg;
  return fmt::format(
      fmt::runtime(kTableSweep), arg("name", to_text(sweep_name(tuning.table))), arg("aim", aim),
      arg("trials", tuning.trials.value_or(effort.trials)),
      arg("repeats",
          effort.folds > 1 ? fmt::format("repeats: {}  # One for each fold.\n", effort.folds) : ""),
      arg("limits", tuning.trials ? "" : "limits: {time: 50s}\n"), arg("narrow", effort.width / 2),
      arg("wide", effort.width), arg("halfway", (epochs + 1) / 2), arg("epochs", epochs),
      arg("format", tuning.table.extension() == ".parquet" ? "parquet" : "csv"),
      arg("table", to_text(absolute(tuning.table).string())),
      arg("encoding",
          tuning.encoding.empty() ? "" : "\n      encoding: " + to_text(tuning.encoding)),
      arg("targets", literals(tuning.targets)),
      arg("ignore",
          tuning.ignored.empty() ? "# ignore: [notes]" : "ignore: " + literals(tuning.ignored)),
      arg("validation", validation), arg("bins", effort.bins),
      arg("samples", effort.samples_per_epoch),
      arg("loss", classifies ? "cross_entropy  # Or {type: cross_entropy, class_weights: balanced}."
                             : "mse  # Or huber or mae, if there are outliers."),
      arg("batch_size", effort.batch_size));
}

}  // namespace rung
