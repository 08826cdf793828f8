#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.h"

namespace rung {

// The sweep file for a command in which values are written as distributions, as in
// `python train.py --lr 'loguniform(1e-4,1e-1)'`. Each parameter is named after its flag. Throws
// InputError if there is none, or one is malformed.
Json sweep_for_command(const std::vector<std::string>& words, std::optional<std::int64_t> trials);

}  // namespace rung
