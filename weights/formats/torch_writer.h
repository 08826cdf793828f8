#pragma once

#include "weights/pickle/value.h"
#include "weights/sink.h"

namespace rung::weights {

// Writes what torch.save(root) would, with every tensor on the CPU, and flushes the sink.
//
// Tensors whose memory overlaps share a storage in the file, so tied weights stay tied. Any other
// gets a storage of its own that holds its elements and no more.
void write_torch_zip(const Value& root, FileSink& out);

}  // namespace rung::weights
