#pragma once

#include <string_view>

#include "base/json_fwd.h"

namespace rung {

// A mapping's leaves under dotted names: {"optimizer.lr": 0.01}. Lists are leaves.
Json flattened(const Json& config);

// The value that a name such as "optimizer.lr" leads to, whichever keys hold the dots; or null.
const Json* find_dotted(const Json& config, std::string_view name);

}  // namespace rung
