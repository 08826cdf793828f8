#pragma once

#include "scheduler/spec/wandb/sweep.h"

namespace rung {

// The words of `script.run` that stand for a W&B file's `program` and `command`. Adds to the
// warnings of `out`. Throws FieldError.
std::vector<std::string> translate_wandb_command(const Field& file, WandbTranslation& out);

}  // namespace rung
