#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace rung::weights {

// The keys of the tensors that hold NaN, among the weights at `place` in a checkpoint. Without a
// place: among its weights if it is clear which those are, and otherwise among all that may be.
// Infinities do not count, since masks and quantization's observers hold them on purpose.
// Throws Error if the file cannot be read.
std::vector<std::string> keys_with_nan(const Path& file, const std::optional<std::string>& place);

}  // namespace rung::weights
