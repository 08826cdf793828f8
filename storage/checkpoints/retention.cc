#include "storage/checkpoints/retention.h"

#include <algorithm>

namespace rung {

const FileRecord* CheckpointRecord::weights() const {
  const auto found = std::ranges::find(files, kWeightsFile, &FileRecord::name);
  return found == files.end() ? nullptr : &*found;
}

std::uint64_t CheckpointRecord::bytes() const {
  std::uint64_t total = 0;
  for (const FileRecord& file : files) total += file.size;
  return total;
}

std::vector<CheckpointId> apply_retention(std::vector<CheckpointRecord>& checkpoints,
                                          const std::vector<SweepObjective>& objectives) {
  if (checkpoints.empty()) return {};
  std::vector<CheckpointId> kept = {checkpoints.back().id}, dropped;
  for (const SweepObjective& objective : objectives) {
    if (const auto* best = Ranker(objective).best_of(checkpoints)) kept.push_back(best->id);
  }
  std::erase_if(checkpoints, [&](const CheckpointRecord& checkpoint) {
    if (std::ranges::count(kept, checkpoint.id) > 0) return false;
    dropped.push_back(checkpoint.id);
    return true;
  });
  return dropped;
}

}  // namespace rung
