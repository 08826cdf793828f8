#pragma once

#include <nlohmann/json_fwd.hpp>

// For headers that only name the type: the whole of it takes seconds to compile.

namespace rung {

// Keys keep the order in which the user wrote them.
using Json = nlohmann::ordered_json;

}  // namespace rung
