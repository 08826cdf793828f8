#pragma once

#include <string_view>

#include "base/field.h"
#include "base/json.h"

namespace rung {

// The value in `config` that a dotted name such as "optimizer.lr" stands for, or null if there is
// none. A key may itself hold dots.
const Json* find_dotted(const Json& config, std::string_view name);

// `section` with each string "$name" or "$a.b" replaced by that value of `config`, whatever its
// type; "$$x" is the text "$x". Throws FieldError, suggesting the nearest name, for an undefined
// one.
Json substitute(const Field& section, const Json& config);

}  // namespace rung
