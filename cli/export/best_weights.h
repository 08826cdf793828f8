#pragma once

#include "deploy/members.h"

namespace rung::cli {

struct WeightsDestination {
  Path path;
  bool force = false;  // Replace what is there.
  bool quiet = false;  // Do not say what was written.
};

// The trial's weights.pt, or else the one file among those it saved that is named like weights.
// Throws Error, saying what it did save, if there is no such file.
Path require_weights(const RankedTrial& best, const SweepFolder& folder);

// Writes a plain state dict; or, to a path that ends in a slash, copies the whole checkpoint.
// Returns false if a running sweep has replaced the checkpoint meanwhile.
bool export_weights(const Catalog& catalog, const SweepFolder& folder, const RankedTrial& best,
                    const WeightsDestination& to);

// Writes the members as one ONNX file. Returns false if a running sweep has replaced one meanwhile.
bool export_onnx(const Members& members, const SweepFolder& folder, const WeightsDestination& to);

}  // namespace rung::cli
