#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weights/reshard/shard_files.h"
#include "weights/tensor.h"

namespace rung::weights {

struct ReshardOptions {
  std::size_t ranks = 1;
  // "evo2", or the path of a YAML file.
  std::string rules;
  std::string pattern{kShardPattern};
  // Leave out buffers and _extra_state, rather than copy them to every shard.
  bool exclude_extra = false;
  bool dry_run = false;
  bool force = false;
  bool skip_checksums = false;
  // Wait until the new shards are on the disk, which can take longer than making them. That is done
  // anyway if they replace others: only then could a power cut lose anything.
  bool sync = false;
  // Called often while writing, by one thread at a time. It may throw to stop the work.
  std::function<void(double fraction_done)> progress;
};

struct ReshardReport {
  struct Key {
    std::string name;
    std::string treatment;  // "split along axis 0", "replicated", "copied from rank 0".
    std::optional<Shape> old_shape;
    std::optional<Shape> new_shape;
  };
  // A replicated tensor that is not the same on every rank. Rank 0's is used.
  struct Difference {
    std::string name;
    double largest;
    std::size_t rank;
  };

  std::size_t old_ranks = 0;
  std::uint64_t bytes = 0;  // Of tensors, in all the new shards.
  std::vector<Key> keys;
  std::vector<Difference> differences;
  std::vector<std::string> left_out;
  std::vector<std::string> unused_rules;
};

// Changes the tensor-parallel size of a folder of shards, streaming from the mapped inputs in
// constant memory. The new shards appear together, or not at all. Throws InputError,
// before writing anything, if the shards and rules do not fit together.
ReshardReport reshard(const Path& input, const Path& output, const ReshardOptions& options);

}  // namespace rung::weights
