#pragma once

#include "weights/checkpoint.h"

namespace rung::weights {

// The files that the ranks of a HuggingFaceStorageWriter with save_distributed=True left in a
// folder, in the order of the ranks. There is no index: each file says where its tensors belong.
std::vector<Path> safetensors_of_ranks(const Path& folder);

// A dict of their tensors, each joined from the chunks of all ranks.
Value* read_distributed_safetensors(const std::vector<Path>& files, Checkpoint& checkpoint);

}  // namespace rung::weights
