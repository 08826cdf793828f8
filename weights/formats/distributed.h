#pragma once

#include "weights/checkpoint.h"

namespace rung::weights {

// Whether a pickle is the .metadata of a torch.distributed.checkpoint folder.
bool is_distributed_metadata(std::string_view pickle);

// The nested dict that was saved in `folder`, each tensor joined from the chunks of all ranks.
Value* read_distributed(std::string_view metadata, const Path& folder, Checkpoint& checkpoint);

}  // namespace rung::weights
