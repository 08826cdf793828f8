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

// Whether one of a trial's `checkpoints` is its best for some objective or tracked metric.
bool is_a_best(const CheckpointRecord& checkpoint, const std::vector<CheckpointRecord>& checkpoints,
               const Criteria& criteria);

// The rule of retention: a trial keeps its latest checkpoint, its best for each objective and
// tracked metric, and those of the `pinned` epochs. Removes the others from `checkpoints`, which
// are in the order of their epochs, and returns them.
std::vector<CheckpointId> apply_retention(std::vector<CheckpointRecord>& checkpoints,
                                          const Criteria& criteria,
                                          const std::vector<int>& pinned = {});

}  // namespace rung
