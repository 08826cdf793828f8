#include "trainer/data/dataset.h"

#include "base/text.h"
#include "trainer/data/array_dataset.h"
#include "trainer/data/csv_dataset.h"
#include "trainer/data/settings.h"

namespace rung {

Dataset Dataset::load(const Field& data, const DatasetOptions& options) {
  const DataSettings settings = DataSettings::parse(data, options.folder);
  Dataset dataset = settings.train.is_csv() ? load_csv_dataset(settings, options)
                                            : load_array_dataset(settings, options);
  dataset.samples_per_epoch = settings.samples_per_epoch.value_or(dataset.train.size());
  dataset.files = settings.files();
  return dataset;
}

std::string Dataset::summary() const {
  const auto& shape = preprocessing.input_shape;
  std::string line = fmt::format(
      "{} training and {} validation rows, {}, {}", train.size(), validation.size(),
      shape.size() == 1 ? counted(shape[0], "feature") : "inputs of shape " + format_sizes(shape),
      preprocessing.task == Task::kClasses
          ? fmt::format("{} classes", preprocessing.classes)
          : counted(values_in(preprocessing.target_shape), "target"));
  if (samples_per_epoch != train.size())
    line += fmt::format(", {} rows an epoch", samples_per_epoch);
  return line;
}

}  // namespace rung
