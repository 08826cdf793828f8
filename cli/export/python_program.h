#pragma once

#include <string>

#include "storage/catalog/ranking.h"

// The Python programs of `rung best --code`. They need only PyTorch. Paths enter them as string
// literals, and no other text of the user's enters at all.

namespace rung::cli {

struct ProgramFiles {
  Path weights;
  Path preprocessing;
  Path folder;  // Where to find them now, if the program is to name them by relative paths.
};

// For the built-in trainer: builds the result's model, loads the weights and defines `predict`. It
// reads the preprocessing, and throws InputError if it cannot. For any other sweep, whose model
// only the user can build: loads the state dict.
std::string loading_program(const Catalog& catalog, const RankedTrial& result,
                            const ProgramFiles& files);

}  // namespace rung::cli
