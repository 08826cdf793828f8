#pragma once

#include "base/cadence.h"
#include "base/field.h"

// A sweep that is counted in steps. Policies know only epochs, so its keys are translated for them.
// All of these throw FieldError.

namespace rung {

Cadence parse_cadence(const Field& scheduler);

// The `scheduler` section as it would be written in epochs.
Json scheduler_in_epochs(const Field& scheduler, const Cadence& cadence);

// A length that is given in the sweep's unit, as a whole number of epochs.
std::int64_t length_in_epochs(const Field& length, const Cadence& cadence);

}  // namespace rung
