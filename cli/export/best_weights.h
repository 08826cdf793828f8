#pragma once

#include "storage/catalog/ranking.h"

namespace rung::cli {

struct WeightsDestination {
  Path path;
  bool force = false;  // Replace what is there.
};

// The trial's weights.pt, or else the one file among those it saved that is named like weights.
// Throws Error, saying what it did save, if there is no such file.
Path require_weights(const RankedTrial& best, const SweepFolder& folder);

// Writes a plain state dict; or, to a path that ends in a slash, copies the whole checkpoint.
// Returns false if a running sweep has replaced the checkpoint meanwhile.
bool export_weights(const RankedTrial& best, const SweepFolder& folder,
                    const WeightsDestination& to);

}  // namespace rung::cli
