#pragma once

#include <string_view>

#include "weights/pickle/value.h"

namespace rung::weights {

// JSON as values, in time linear in its size however many keys an object has. `what` names the
// text in errors, as in "the header". Throws InputError if it is malformed or past a limit.
Value* read_json_values(std::string_view text, std::string_view what, Graph& graph);

}  // namespace rung::weights
