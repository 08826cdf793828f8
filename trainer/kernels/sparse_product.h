#pragma once

#include <cstdint>
#include <vector>

namespace rung {

// A product of matrices that skips the zeros of the left one. Behind a ReLU or a dropout, most
// activations and their gradients are zero, and so are many inputs. It runs on one thread.
class SparseProduct {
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
  std::vector<float> left_by_rows_;
  std::vector<std::uint64_t> nonzeros_;
};

}  // namespace rung
