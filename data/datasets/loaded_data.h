#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/datasets/dataset.h"

namespace rung {

// What a dataset is put together from. The preprocessing is complete but for the targets' scaling.
struct LoadedData {
  Samples train;
  std::optional<Samples> validation;  // Of the sets that have files of their own.
  std::optional<Samples> test;
  Split split;
  Preprocessing preprocessing;
  std::int64_t largest_input = 0;
  // The rows of the training file, ascending, that `train` lacks because they have no target.
  std::vector<std::int64_t> skipped_rows;
  TableReport report;
};

}  // namespace rung
