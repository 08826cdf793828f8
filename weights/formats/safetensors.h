#pragma once

#include "weights/checkpoint.h"
#include "weights/state_dict.h"

namespace rung::weights {

// A dict of the file's tensors, in the order of its header.
Value* read_safetensors(const Bytes& file, Checkpoint& checkpoint);

// The entry under `key` in the header's __metadata__, or null.
const Value* safetensors_note(std::string_view file, std::string_view key, Graph& graph);

// Writes the file and flushes the sink. The format has no ties, so each name gets its own bytes.
// Throws InputError, before writing anything, for a dtype or name that the format cannot hold.
void write_safetensors(const StateDict& tensors, FileSink& out);

}  // namespace rung::weights
