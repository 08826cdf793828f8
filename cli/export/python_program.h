#pragma once

#include <string>

#include "storage/catalog/ranking.h"

// The Python programs of `rung best --code`. They need only PyTorch and the weights. The user's
// text enters them only as string literals.

namespace rung::cli {

// For the built-in trainer: builds the result's model, loads `weights` and defines `predict`, with
// the sweep's preprocessing written out; throws InputError if that cannot be read. For any other
// sweep, whose model only the user can build: loads the state dict.
std::string loading_program(const Catalog& catalog, const SweepFolder& folder,
                            const RankedTrial& result, const Path& weights);

}  // namespace rung::cli
