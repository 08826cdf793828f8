#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "data/datasets/array.h"
#include "data/datasets/order.h"
#include "data/datasets/preprocessing.h"
#include "data/datasets/settings.h"

namespace rung {

// Which of a file's rows make up a set: `count` places of some order, from `first` on.
struct RowSelection {
  std::int64_t count = 0;
  std::int64_t first = 0;
  // So many places are skipped, after so many rows of the set.
  std::int64_t gap = 0;
  std::int64_t gap_at = 0;
  // The order is listed, or else it is the shuffle, or else the file's.
  std::shared_ptr<const std::vector<std::int64_t>> listed;
  std::optional<Permutation> shuffle;

  std::int64_t operator[](std::int64_t row) const {
    const std::int64_t place = first + row + (row >= gap_at ? gap : 0);
    return listed ? (*listed)[place] : shuffle ? (*shuffle)[place] : place;
  }
};

// How the training files' rows are divided. A set that has files of its own gets none of them.
struct Split {
  struct Fold {
    RowSelection train;
    RowSelection validation;
  };

  // `targets` has those of every row. An array is stratified only on request, or
  // if it has folds or test rows. Throws FieldError if no rows would be left to train on.
  static Split make(const DataSettings& settings, const Array& targets, Task task,
                    std::uint64_t sweep_seed);

  std::vector<Fold> folds;  // Just one, unless the settings ask for folds.
  RowSelection fitting;     // The rows that any fold trains on.
  RowSelection test;
  bool is_stratified = false;
};

}  // namespace rung
