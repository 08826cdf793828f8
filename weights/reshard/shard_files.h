#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace rung::weights {

inline constexpr std::string_view kShardPattern = "mp_rank_*_model_states.pt";

// The files in `folder` that match a shell pattern, by rank. A file's rank is the number after
// "mp_rank_", or else the first in which the names differ. Throws InputError unless the ranks are
// 0, 1, 2 and so on, once each.
std::vector<Path> find_shards(const Path& folder, std::string_view pattern);

// Throws InputError unless shards may be written to `folder`.
void check_shard_destination(const Path& folder, const Path& source, bool force);

// A set of shards that appears in a folder on commit, or not at all.
class StagedShards {
 public:
  enum class Sync { kAlways, kIfReplacing };

  StagedShards(const Path& folder, std::size_t count, Sync sync);
  StagedShards(const StagedShards&) = delete;
  StagedShards& operator=(const StagedShards&) = delete;
  ~StagedShards();

  // Where to write a rank's shard.
  Path draft(std::size_t rank) const;
  // Whether `commit` waits until the shards are on the disk.
  bool is_durable() const { return durable_; }
  // Replaces all the shards that the folder had, and leaves its other files.
  void commit();

 private:
  Path folder_;
  bool folder_exists_;
  Path staging_;
  std::size_t count_;
  bool durable_;
};

}  // namespace rung::weights
