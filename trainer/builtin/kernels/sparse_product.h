#pragma once

#include <cstdint>
#include <vector>

namespace rung {

// A linear layer's weight gradient is (output gradient)^T x input. Behind a ReLU or a dropout, most
// of the output gradient is zero, and skipping the zeros beats a dense product. One thread.
class SparseProduct {
 public:
  // Two row-major matrices with the same number of rows.
  struct Operands {
    std::int64_t rows;
    const float* sparse;
    std::int64_t sparse_columns;
    const float* dense;
    std::int64_t dense_columns;
  };

  // Writes sparse^T x dense to `product`, or returns false if a dense product would be faster on
  // this processor. The choice depends on the operands and the kind of processor alone.
  bool try_multiply(const Operands& operands, float* product);

  // A value of the sparse matrix, and where the row that it multiplies starts in a tile.
  struct Entry {
    float value;
    std::uint32_t offset;
  };

 private:
  std::vector<Entry> entries_;      // Column after column.
  std::vector<std::int64_t> ends_;  // Of each column's entries.
  std::vector<float> tile_;
};

}  // namespace rung
