#pragma once

#include "scheduler/spec/wandb/sweep.h"

namespace rung {

// The `space` that stands for W&B's `parameters`. Adds to the warnings and origins of `out`.
// Throws FieldError.
Json translate_wandb_parameters(const Field& parameters, bool for_grid, WandbTranslation& out);

}  // namespace rung
