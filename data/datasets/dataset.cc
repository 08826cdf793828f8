#include "data/datasets/dataset.h"

#include <algorithm>

#include "base/moments.h"
#include "base/text.h"
#include "data/datasets/array_dataset.h"
#include "data/datasets/csv_dataset.h"
#include "data/datasets/target_kind.h"

namespace rung {
namespace {

RowSelection all_of(const Samples& samples) { return {.count = samples.inputs.rows()}; }

Subset training_set(const DataSettings& settings, const LoadedData& data,
                    const RowSelection& rows) {
  Subset set = Subset(data.preprocessing).add(data.train, rows);
  for (const auto* other : {&data.validation, &data.test}) {
    if (settings.all_rows && *other) set.add(**other, all_of(**other));
  }
  return set;
}

void fit_target_scaling(const DataSettings& settings, const DatasetOptions& options,
                        LoadedData& data) {
  Preprocessing& fitted = data.preprocessing;
  if (options.task != Task::kRegression) {
    if (settings.scale_target != true) return;
    settings.field.at("scale_target").fail("only the target of a regression is scaled; remove it.");
  }
  if (const auto& reused = options.reuse) {
    if (reused->target_shape != fitted.target_shape) return;
    fitted.target_mean = reused->target_mean;
    fitted.target_deviation = reused->target_deviation;
    return;
  }
  if (!settings.scale_target.value_or(settings.train.is_table())) return;
  const Subset rows = training_set(settings, data, data.split.fitting);
  std::vector<Moments> moments(fitted.output_size());
  std::vector<float> targets(moments.size());
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    rows.gather_targets({&row, 1}, targets.data());
    for (std::size_t i = 0; i < moments.size(); ++i) moments[i].add(targets[i]);
  }
  for (const Moments& target : moments) {
    fitted.target_mean.push_back(target.mean());
    fitted.target_deviation.push_back(target.scale());
  }
}

std::optional<TestSet> test_set(const DataSettings& settings, const LoadedData& data) {
  if (settings.all_rows || (!data.test && data.split.test.count == 0)) return std::nullopt;
  const DataSource& source = data.test ? *settings.test.files : settings.train;
  TestSet set{.size = data.test ? data.test->inputs.rows() : data.split.test.count,
              .inputs = source.inputs.path,
              .csv = source.csv};
  if (source.targets) set.targets = source.targets->path;
  for (std::int64_t i = 0; i < data.split.test.count; ++i) set.rows.push_back(data.split.test[i]);
  std::ranges::sort(set.rows);
  std::int64_t skipped = 0;
  for (std::int64_t& row : set.rows) {
    while (skipped < std::ssize(data.skipped_rows) && data.skipped_rows[skipped] <= row + skipped)
      ++skipped;
    row += skipped;
  }
  return set;
}

}  // namespace

Dataset Dataset::load(const Field& data, DatasetOptions options) {
  const DataSettings settings = DataSettings::parse(data, options.folder);
  if (options.task_is_open && settings.train.is_table()) {
    const Task task = options.reuse ? options.reuse->task : task_of_table(settings.train);
    if (task == Task::kRegression) options.task = task;
  }
  LoadedData loaded =
      settings.train.is_table() ? load_tables(settings, options) : load_arrays(settings, options);
  fit_target_scaling(settings, options, loaded);

  Dataset dataset{.test = test_set(settings, loaded),
                  .is_stratified = loaded.split.is_stratified,
                  .preprocessing = loaded.preprocessing,
                  .largest_input = loaded.largest_input,
                  .files = settings.files(),
                  .report = std::move(loaded.report)};
  for (const Split::Fold& rows : loaded.split.folds) {
    Subset validation = Subset(loaded.preprocessing).add(loaded.train, rows.validation);
    if (loaded.validation && !settings.all_rows)
      validation.add(*loaded.validation, all_of(*loaded.validation));
    dataset.folds.push_back({training_set(settings, loaded, rows.train), validation});
  }
  dataset.samples_per_epoch = settings.samples_per_epoch;
  return dataset;
}

std::string Dataset::summary() const {
  const auto& [train, validation] = fold(0);
  std::string line = validation.size() == 0 ? fmt::format("{} training rows", train.size())
                                            : fmt::format("{} training and {} validation rows",
                                                          train.size(), validation.size());
  if (folds.size() > 1) line += fmt::format(" in each of {} folds", folds.size());
  if (test) line += ", " + counted(test->size, "test row");
  if (is_stratified) line += ", stratified";
  const auto& shape = preprocessing.input_shape;
  line += ", ";
  if (shape != preprocessing.raw_shape())
    line += counted(std::ssize(preprocessing.columns), "column") + " as ";
  line +=
      shape.size() == 1 ? counted(shape[0], "feature") : "inputs of shape " + format_sizes(shape);
  line += ", " + (preprocessing.task == Task::kClasses
                      ? fmt::format("{} classes", preprocessing.classes)
                      : counted(preprocessing.output_size(), "target"));
  if (samples_per_epoch.value_or(train.size()) != train.size())
    line += fmt::format(", {} rows an epoch", *samples_per_epoch);
  return line;
}

}  // namespace rung
