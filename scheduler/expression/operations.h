#pragma once

#include <string_view>
#include <vector>

#include "base/json.h"

// What the operators and functions of an expression do. Each throws InputError for values that it
// cannot take, and rather than overflow or give a number that is not finite.

namespace rung {

// Those that may be called by name.
std::vector<std::string_view> function_names();

// A function, an arithmetic operator, "not", or "[]" for an element of a list.
Json apply_operation(std::string_view name, const Json& operands);

// One of == != < <= > >= in, "not in".
bool is_related(const Json& left, std::string_view relation, const Json& right);

// Only true and false have one: taking 0 for false would turn a forgotten `== 0` upside down.
bool truth_of(const Json& value);

}  // namespace rung
