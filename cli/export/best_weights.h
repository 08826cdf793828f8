#pragma once

#include "storage/catalog/ranking.h"

namespace rung::cli {

struct WeightsDestination {
  Path path;
  bool force = false;  // Replace what is there.
};

// Throws Error if the trial has none.
Path require_weights(const RankedTrial& best, const SweepFolder& folder);

// Returns false if a running sweep has replaced the checkpoint meanwhile.
bool export_weights(const RankedTrial& best, const SweepFolder& folder,
                    const WeightsDestination& to);

}  // namespace rung::cli
