#pragma once

#include "weights/checkpoint.h"

namespace rung::weights {

// Whether a pickle is the .metadata of a torch.distributed.checkpoint folder.
bool is_distributed_metadata(std::string_view pickle);

// The nested dict that was saved in `folder`, each tensor joined from the chunks of all ranks.
Value* read_distributed(std::string_view metadata, const Path& folder, Checkpoint& checkpoint);

// Whether a file is named like __3.metadata. With use_collectives=False, each rank writes one.
bool is_rank_metadata(const Path& file);

// As read_distributed, for a folder of those. What several ranks saved is the lowest one's.
Value* read_distributed_by_rank(const Path& folder, Checkpoint& checkpoint);

}  // namespace rung::weights
