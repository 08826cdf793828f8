#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rung::weights {

// How the parameters of some names are laid over tensor-parallel ranks.
struct ShardRule {
  // Shell patterns for the last dotted parts of a key.
  std::vector<std::string> patterns;
  // If any are given, the first number in the key must be one of them.
  std::vector<std::int64_t> layers;
  // Empty if every rank has the whole tensor.
  std::optional<std::size_t> split_axis;
  std::optional<std::size_t> hidden_axis;
  // The relative sizes of the weights fused along the split axis, each of which is split alone.
  std::vector<std::int64_t> parts{1};
  // Inherited rules apply only where the file's own do not.
  bool inherited = false;
  // Its names as they were written, for messages.
  std::string label;

  bool matches(std::string_view key) const;
};

// The rules named "evo2", or those in a YAML file. Throws InputError with the file and line.
std::vector<ShardRule> load_shard_rules(const std::string& name_or_path);

}  // namespace rung::weights
