#pragma once

#include <string>

#include "base/files.h"
#include "base/json.h"

// The Python programs of `rung best --code`. They need only PyTorch. Paths enter them as string
// literals, and no other text of the user's enters at all.

namespace rung::cli {

struct ProgramFiles {
  Path weights;
  Path preprocessing;
};

// For the built-in trainer: builds `model` (trainer.model with the trial's values filled in), loads
// the weights and defines `predict`. Reads the preprocessing; throws InputError if it cannot.
std::string prediction_program(const Json& model, const ProgramFiles& files);

// For a sweep with a command, whose model only the user can build.
std::string state_dict_program(const Path& weights);

}  // namespace rung::cli
