#include "weights/formats/chunks.h"

#include <map>

#include "base/lists.h"
#include "weights/concatenate.h"

namespace rung::weights {
namespace {

// Joins chunks that already agree along the axes before `axis`: cuts them into bands wherever one
// starts or ends, and joins each band along the later axes.
Tensor join_from_axis(const std::vector<Chunk>& chunks, const Shape& shape, std::size_t axis,
                      Graph& graph) {
  if (chunks.empty()) throw InputError("its chunks leave a gap; a rank's part was never saved.");
  if (axis == shape.size()) return chunks.front().tensor;  // Any others are replicas.
  std::map<std::int64_t, std::vector<Chunk>> bands{{0, {}}, {shape[axis], {}}};
  for (const auto& [offsets, tensor] : chunks) {
    bands.try_emplace(offsets[axis]);
    bands.try_emplace(offsets[axis] + tensor.shape()[axis]);
  }
  for (const auto& [offsets, tensor] : chunks) {
    const std::int64_t end = offsets[axis] + tensor.shape()[axis];
    for (auto band = bands.find(offsets[axis]); band->first < end; ++band) {
      graph.charge_bytes(sizeof(Chunk) * shape.size());
      const std::int64_t length = std::next(band)->first - band->first;
      band->second.push_back({offsets, tensor.narrow(axis, band->first - offsets[axis], length)});
    }
  }
  bands.erase(shape[axis]);
  std::vector<Tensor> pieces = transformed(
      bands, [&](const auto& band) { return join_from_axis(band.second, shape, axis + 1, graph); });
  for (const Tensor& piece : pieces) {
    if (axis > 0 && piece.is_computed()) {
      graph.charge_bytes(piece.byte_count());  // Joined in memory.
    }
  }
  return concatenate(std::move(pieces), axis);
}

}  // namespace

bool Chunk::lies_within(const Shape& shape) const {
  const Shape& sizes = tensor.shape();
  bool fits = sizes.size() == shape.size() && offsets.size() == shape.size();
  for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
    fits = offsets[axis] >= 0 && offsets[axis] <= shape[axis] &&
           sizes[axis] <= shape[axis] - offsets[axis];
  }
  return fits;
}

Tensor join_chunks(const std::vector<Chunk>& chunks, const Shape& shape, Graph& graph) {
  return join_from_axis(chunks, shape, 0, graph);
}

}  // namespace rung::weights
