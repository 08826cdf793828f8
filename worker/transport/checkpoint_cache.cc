#include "worker/transport/checkpoint_cache.h"

#include <algorithm>

#include "storage/checkpoints/disk.h"
#include "transfer/pieces.h"

namespace rung {

void CheckpointCache::put(TrialId trial, const SweepFolder& from) {
  Item item{trial};
  for (const std::string& name : plain_files_in(from.trial(trial))) {
    item.bytes += std::filesystem::file_size(from.trial(trial) / name);
  }
  const std::lock_guard lock(mutex_);
  discard(trial);
  Disk().make_folder(folder_.trials());
  Disk().rename(from.trial(trial), folder_.trial(trial));
  items_.push_back(item);
  bytes_ += item.bytes;
  while (bytes_ > std::filesystem::space(folder_.root()).available) discard(items_.front().trial);
}

void CheckpointCache::take(TrialId trial, const SweepFolder& to) {
  const std::lock_guard lock(mutex_);
  std::error_code absent;
  std::filesystem::rename(folder_.checkpoints(trial), to.checkpoints(trial), absent);
  std::filesystem::rename(folder_.output(trial), to.output(trial), absent);
  discard(trial);
}

void CheckpointCache::lend(CheckpointId id, const SweepFolder& to) {
  const std::lock_guard lock(mutex_);
  for (const std::string& name : plain_files_in(folder_.checkpoint(id))) {
    Disk().make_folder((to.checkpoint(id) / name).parent_path());
    Disk().link(folder_.checkpoint(id) / name, to.checkpoint(id) / name);
  }
}

void CheckpointCache::discard(TrialId trial) {
  const auto item = std::ranges::find(items_, trial, &Item::trial);
  if (item == items_.end()) return;
  bytes_ -= item->bytes;
  items_.erase(item);
  Disk().remove(folder_.trial(trial));
}

}  // namespace rung
