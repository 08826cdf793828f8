#pragma once

#include "weights/checkpoint.h"

namespace rung::weights {

// Reads a Hugging Face *.index.json and the shards in `folder` that it names, as one dict.
Value* read_sharded(std::string_view index, const Path& folder, Checkpoint& checkpoint);

// Maps a file that a checkpoint names. Throws InputError if the name leads out of `folder`.
Bytes map_member(std::string_view name, const Path& folder, Checkpoint& checkpoint);

}  // namespace rung::weights
