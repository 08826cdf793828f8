#pragma once

#include "scheduler/spec/sweep_spec.h"

namespace rung {

// Throws FieldError for a `script` section whose $names or patterns could not work. Returns a
// warning for each parameter that never reaches the script.
std::vector<FieldError> check_script(const Field& section, const SweepSpec& spec);

}  // namespace rung
