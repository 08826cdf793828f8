#include "weights/concatenate.h"

namespace rung::weights {
namespace {

Shape joined_shape(const std::vector<Tensor>& pieces, std::size_t axis) {
  const Tensor& first = pieces.front();
  Shape shape = first.shape();
  std::int64_t length = 0;
  for (const Tensor& piece : pieces) {
    const bool has_axis = axis < shape.size() && axis < piece.shape().size();
    if (has_axis) shape[axis] = piece.shape()[axis];
    if (!has_axis || piece.shape() != shape || piece.dtype() != first.dtype() ||
        __builtin_add_overflow(length, shape[axis], &length)) {
      throw InputError("cannot join {} {} and {} {} along axis {}.", info(first.dtype()).name,
                       format_shape(first.shape()), info(piece.dtype()).name,
                       format_shape(piece.shape()), axis);
    }
  }
  shape[axis] = length;
  return shape;
}

}  // namespace

Tensor concatenate(std::vector<Tensor> pieces, std::size_t axis) {
  const Shape shape = joined_shape(pieces, axis);
  if (pieces.size() == 1) return pieces.front();
  const Dtype dtype = pieces.front().dtype();
  std::uint64_t rows = 1;
  for (std::size_t i = 0; i < axis; ++i) rows *= shape[i];
  if (rows == 1) {
    return Tensor::computed(dtype, shape, [pieces = std::move(pieces)](Sink& out) {
      for (const Tensor& piece : pieces) piece.write_to(out);
    });
  }
  // Each piece gives a row in turn, which only a view can.
  for (Tensor& piece : pieces) piece = piece.in_memory();
  return Tensor::computed(dtype, shape, [pieces = std::move(pieces), rows](Sink& out) {
    std::vector<TensorCursor> cursors(pieces.begin(), pieces.end());
    for (std::uint64_t row = 0; row < rows; ++row) {
      for (std::size_t i = 0; i < pieces.size(); ++i) {
        cursors[i].lend(pieces[i].byte_count() / rows, out);
      }
    }
  });
}

}  // namespace rung::weights
