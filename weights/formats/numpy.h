#pragma once

#include <optional>

#include "weights/pickle/value.h"

namespace rung::weights {

// A pickled NumPy array or scalar as a tensor that borrows from the value's graph. Empty for any
// other value, and for the dtypes that PyTorch lacks (objects, strings, big-endian numbers).
std::optional<Tensor> numpy_tensor(const Value& value);

}  // namespace rung::weights
