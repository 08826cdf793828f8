#pragma once

#include <string>
#include <vector>

#include "weights/checkpoint.h"
#include "weights/reshard/rules.h"

namespace rung::weights {

// What becomes of one key of the model.
struct PlannedKey {
  enum class Role { kParameter, kBuffer, kExtraState };

  std::string key;
  Role role;
  // Null for what no rule covers, which is copied from rank 0.
  const ShardRule* rule = nullptr;
  // By old rank; only rank 0's if there is no rule.
  std::vector<Value*> inputs;
  // By new rank; empty unless the tensor is split.
  std::vector<Tensor> outputs;
};

struct ReshardPlan {
  std::vector<PlannedKey> keys;
  std::vector<std::string> left_out;
  std::vector<std::string> unused_rules;
};

struct PlanOptions {
  std::size_t ranks;
  bool exclude_extra;
};

// Checks all that can be checked without reading a tensor's elements, and throws InputError for
// the first fault. The plan borrows from the shards, which are by rank, and from the rules.
ReshardPlan plan_reshard(const std::vector<Checkpoint>& shards, const std::vector<ShardRule>& rules,
                         const PlanOptions& options);

// A shard's dict of weights. Throws InputError if it has none.
const Value& module_of(const Checkpoint& shard);

}  // namespace rung::weights
