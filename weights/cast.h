#pragma once

#include <functional>

#include "weights/tensor.h"

namespace rung::weights {

// Whether `cast` takes tensors of this dtype: real floating-point numbers of a byte or more.
bool is_castable(Dtype dtype);

// Rounds to nearest, ties to even, as Tensor.to does, while the result is written. `to` is float16,
// bfloat16, float32 or float64. `on_overflow` is called if finite values became infinite.
Tensor cast(const Tensor& tensor, Dtype to, std::function<void()> on_overflow = {});

// Elements of this dtype as numbers; complex ones as two each, and packed ones as whole bytes.
std::vector<double> to_doubles(std::string_view elements, Dtype dtype);

}  // namespace rung::weights
