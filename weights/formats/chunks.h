#pragma once

#include <vector>

#include "weights/pickle/value.h"

namespace rung::weights {

// The part of a tensor that one rank saved.
struct Chunk {
  Shape offsets;
  Tensor tensor;  // A view.

  bool lies_within(const Shape& shape) const;
};

// A recipe for the whole tensor, from chunks that lie within `shape`. Where they overlap, the
// first one counts. Throws InputError if they leave a gap.
Tensor join_chunks(const std::vector<Chunk>& chunks, const Shape& shape, Graph& graph);

}  // namespace rung::weights
