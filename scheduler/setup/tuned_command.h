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

// An assignment such as space.lr=loguniform(1e-5,1e-1), with the distribution as a sweep file has
// it. Any other is left as it is.
std::string with_distribution_spelt_out(const std::string& assignment);

}  // namespace rung
