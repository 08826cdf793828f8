#pragma once

#include "scheduler/spec/sweep_spec.h"

namespace rung {

// Looks in a new sweep's file for what is valid but probably not meant, and returns a warning for
// each. Throws FieldError for a name that is given both nested and dotted.
std::vector<FieldError> review_space(const Field& root, const SweepSpec& spec);

}  // namespace rung
