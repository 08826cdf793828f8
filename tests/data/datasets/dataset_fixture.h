#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <numeric>

#include "base/yaml/document.h"
#include "data/datasets/dataset.h"
#include "tests/scratch_folder.h"

namespace rung {

inline std::vector<std::int64_t> every_row(const Subset& subset) {
  std::vector<std::int64_t> rows(subset.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

template <typename T = float>
std::vector<T> inputs_of(const Subset& subset, std::int64_t width) {
  std::vector<T> values(subset.size() * width);
  subset.gather_inputs(every_row(subset), values.data());
  return values;
}

template <typename T = float>
std::vector<T> targets_of(const Subset& subset, std::int64_t width = 1) {
  std::vector<T> values(subset.size() * width);
  subset.gather_targets(every_row(subset), values.data());
  return values;
}

class DatasetFixture : public testing::Test {
 protected:
  Dataset load(const std::string& yaml, DatasetOptions options = {}) const {
    options.folder = folder.path();
    return Dataset::load(YamlDocument::parse(yaml, "sweep.yaml").root(), options);
  }

  // Validates on the training files, so that the rows keep their order.
  Dataset load_table(std::string_view csv, const DatasetOptions& options = {},
                     std::string_view keys = "target: y") const {
    folder.write("t.csv", csv);
    return load(fmt::format("{{train: {{csv: t.csv, {}}}, validation: {{csv: t.csv}}}}", keys),
                options);
  }

  // "POINTER: MESSAGE".
  static std::string fault_of(const std::function<void()>& action) {
    try {
      action();
    } catch (const FieldError& error) {
      return error.pointer() + ": " + error.what();
    }
    return "no fault";
  }

  ScratchFolder folder;
};

}  // namespace rung
