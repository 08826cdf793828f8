#pragma once

#include <cstdint>
#include <vector>

namespace rung {

// Products of matrices on one thread, where BLAS can be beaten: of small ones, which it spends long
// on repacking, and of those whose left side is mostly zeros, as it is behind a ReLU or a dropout.
class SmallProduct {
 public:
  // Contiguous, and stored by rows or, if `transposed`, by columns.
  struct Matrix {
    const float* values;
    std::int64_t rows;
    std::int64_t columns;
    bool transposed = false;
  };

  // Writes left x right by rows to `product`, with `bias` added to each row unless it is null.
  // Returns false instead if BLAS would be faster, which depends only on the operands and the kind
  // of processor.
  bool try_multiply(const Matrix& left, const Matrix& right, const float* bias, float* product);

 private:
  bool try_sparse(const Matrix& left, const Matrix& right, const float* bias, float* product);

  std::vector<float> left_by_rows_;
  std::vector<std::uint64_t> nonzeros_;
};

}  // namespace rung
