#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "trainer/data/array.h"
#include "trainer/data/order.h"

namespace rung {

// Which of a file's rows make up a set.
struct RowSelection {
  std::int64_t count = 0;
  // The set is places `first` to `first + count - 1` of the shuffle, or without one of the file.
  std::int64_t first = 0;
  std::optional<Permutation> shuffle;

  std::int64_t operator[](std::int64_t row) const {
    return shuffle ? (*shuffle)[first + row] : first + row;
  }
};

// A training or validation set, ready for the model. Cheap to copy, and safe to share by threads.
class Subset {
 public:
  Subset() = default;
  Subset(Array inputs, Array targets, const RowSelection& selection)
      : inputs_(std::move(inputs)), targets_(std::move(targets)), selection_(selection) {}

  std::int64_t size() const { return selection_.count; }

  // Each writes the values of `rows`, which count from 0 within this set, end to end into `out`.
  // T is float or std::int64_t.
  template <typename T>
  void gather_inputs(std::span<const std::int64_t> rows, T* out) const {
    inputs_.gather(file_rows(rows), out);
  }
  template <typename T>
  void gather_targets(std::span<const std::int64_t> rows, T* out) const {
    targets_.gather(file_rows(rows), out);
  }

 private:
  std::vector<std::int64_t> file_rows(std::span<const std::int64_t> rows) const {
    std::vector<std::int64_t> found(rows.begin(), rows.end());
    for (std::int64_t& row : found) row = selection_[row];
    return found;
  }

  Array inputs_;
  Array targets_;
  RowSelection selection_;
};

}  // namespace rung
