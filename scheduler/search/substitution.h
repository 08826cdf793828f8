#pragma once

#include "base/dotted_names.h"
#include "base/field.h"
#include "base/json.h"

namespace rung {

// `section` with each string "$name" or "$a.b" replaced by that value of `config`, whatever its
// type; "$$x" is the text "$x". Throws FieldError, suggesting the nearest name, for an undefined
// one.
Json substitute(const Field& section, const Json& config);

}  // namespace rung
