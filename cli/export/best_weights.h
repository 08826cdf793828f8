#pragma once

#include "deploy/members.h"

namespace rung::cli {

struct WeightsDestination {
  Path path;
  bool force = false;  // Replace what is there.
  bool quiet = false;  // Do not say what was written.
  // Which of the checkpoint's files to take, and where in it, if not what was measured.
  std::optional<std::string> file;
  std::optional<std::string> key;
};

// The file of the trial's checkpoint that holds the weights that were measured.
// Throws Error, saying what it did save, if there is no such file.
Path require_weights(const RankedTrial& best, const SweepFolder& folder);

// "model.pt" if export_weights can write that with no further choice and it is all that the user
// needs, or else "model/". Nothing if the trial has no checkpoint.
std::optional<std::string> suggested_destination(const RankedTrial& best,
                                                 const SweepFolder& folder);

// Writes a plain state dict; or, to a path that ends in a slash, copies the whole checkpoint.
// Returns false if a running sweep has replaced the checkpoint meanwhile.
bool export_weights(const Catalog& catalog, const SweepFolder& folder, const RankedTrial& best,
                    const WeightsDestination& to);

// Writes the members as one ONNX file. Returns false if a running sweep has replaced one meanwhile.
bool export_onnx(const Members& members, const SweepFolder& folder, const WeightsDestination& to);

}  // namespace rung::cli
