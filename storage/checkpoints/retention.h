#pragma once

#include <vector>

#include "storage/checkpoints/checksum.h"
#include "storage/checkpoints/layout.h"
#include "storage/checkpoints/ranker.h"

namespace rung {

struct CheckpointRecord {
  CheckpointId id;
  Metrics metrics;  // Measured on these very weights.
  std::vector<FileRecord> files;

  // rung's own weights.pt, or null.
  const FileRecord* weights() const;
  // That, or else the one file that is named like weights in a format that rung reads; or null.
  const FileRecord* model_file() const;
  std::uint64_t bytes() const;
};

// The rule of retention: a trial keeps its latest checkpoint, and its best for each objective.
// Removes the others from `checkpoints`, which are in the order of their epochs, and returns them.
std::vector<CheckpointId> apply_retention(std::vector<CheckpointRecord>& checkpoints,
                                          const std::vector<SweepObjective>& objectives);

}  // namespace rung
