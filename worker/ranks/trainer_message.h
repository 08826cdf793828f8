#pragma once

#include <string_view>

#include "base/json_fwd.h"

namespace rung {

inline constexpr std::size_t kMostMetrics = 1000;

// One line of the trial protocol, as an object. Throws Error if it is not one, or, without building
// it, if it is far larger than any report may be.
Json parse_trainer_message(std::string_view line);

}  // namespace rung
