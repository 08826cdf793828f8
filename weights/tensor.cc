#include "weights/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "weights/bounds.h"

namespace rung::weights {

std::string format_shape(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::uint64_t stride = 1;  // Unsigned, as the shape may not have been checked yet.
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

Tensor::Tensor(Dtype dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)) {
  if (shape_.size() > kMaxDimensions) {
    throw InputError("a tensor has {} dimensions; the limit is {}.", shape_.size(), kMaxDimensions);
  }
  __uint128_t bytes = info(dtype).size;
  for (const std::int64_t length : shape_) {
    bytes *= std::max<std::int64_t>(length, 1);
    if (length < 0 || bytes > kMaxTensorBytes) {
      throw InputError("a tensor has the shape {}, which is negative or past the limit of {}.",
                       format_shape(shape_), format_bytes(kMaxTensorBytes));
    }
    element_count_ *= length;
  }
  strides_ = row_major_strides(shape_);
}

Tensor::Tensor(Dtype dtype, Shape shape, std::string_view bytes) : Tensor(dtype, std::move(shape)) {
  if (bytes.size() != byte_count()) {
    throw InputError("a {} tensor of shape {} takes {} bytes, not {}.", info(dtype).name,
                     format_shape(shape_), byte_count(), bytes.size());
  }
  memory_.view = bytes;
}

Tensor Tensor::view(Dtype dtype, Shape shape, Shape strides, Bytes memory) {
  Tensor tensor(dtype, std::move(shape));
  if (tensor.element_count_ == 0) return tensor;
  bool possible = strides.size() == tensor.shape_.size();
  __uint128_t last = 0;
  for (std::size_t axis = 0; possible && axis < strides.size(); ++axis) {
    possible = strides[axis] >= 0;
    last += static_cast<__uint128_t>(strides[axis]) * (tensor.shape_[axis] - 1);
  }
  const __uint128_t extent = (last + 1) * info(dtype).size;
  if (!possible || extent > memory.view.size()) {
    throw InputError(
        "a {} tensor of shape {} and strides {} does not fit the {} bytes stored for it; the file "
        "is damaged.",
        info(dtype).name, format_shape(tensor.shape_), format_shape(strides), memory.view.size());
  }
  tensor.strides_ = std::move(strides);
  tensor.memory_ = {memory.view.substr(0, extent), std::move(memory.owner)};
  return tensor;
}

Tensor Tensor::computed(Dtype dtype, Shape shape, Producer produce) {
  Tensor tensor(dtype, std::move(shape));
  if (tensor.element_count_ > 0) tensor.produce_ = std::make_shared<Producer>(std::move(produce));
  return tensor;
}

const void* Tensor::origin() const {
  return is_computed() ? static_cast<const void*>(produce_.get()) : memory_.view.data();
}

std::string_view Tensor::contiguous_bytes(std::string& scratch) const {
  if (!is_computed() && strides_ == row_major_strides(shape_)) return memory_.view;
  StringSink sink;
  write_to(sink);
  scratch = std::move(sink.bytes);
  return scratch;
}

void Tensor::write_to(Sink& out) const {
  if (is_computed()) return (*produce_)(out);
  TensorCursor(*this).lend(byte_count(), out);
}

Tensor Tensor::in_memory() const {
  if (!is_computed()) return *this;
  StringSink sink;
  write_to(sink);
  return view(dtype_, shape_, strides_, Bytes::owning(std::move(sink.bytes)));
}

Tensor Tensor::narrow(std::size_t axis, std::int64_t start, std::int64_t length) const {
  if (axis >= shape_.size() || start < 0 || length < 0 || start > shape_[axis] - length) {
    throw InputError("a tensor of shape {} has no {} slices from {} along axis {}.",
                     format_shape(shape_), length, start, axis);
  }
  Shape shape = shape_;
  shape[axis] = length;
  if (length == 0 || element_count_ == 0) return {dtype_, std::move(shape)};
  const Bytes memory = in_memory().memory_;
  const std::uint64_t skipped = start * strides_[axis] * info(dtype_).size;
  return view(dtype_, std::move(shape), strides_, memory.part(memory.view.substr(skipped)));
}

TensorCursor::TensorCursor(const Tensor& view) : view_(&view) {
  if (view.byte_count() > view.memory().view.size() + kMaxExpansionBytes) {
    throw InputError("a view of shape {} repeats {} to fill {}; the limit on such growth is {}.",
                     format_shape(view.shape()), format_bytes(view.memory().view.size()),
                     format_bytes(view.byte_count()), format_bytes(kMaxExpansionBytes));
  }
  std::int64_t run = 1;
  std::size_t axes = view.shape().size();
  while (axes > 0 && (view.shape()[axes - 1] == 1 || view.strides()[axes - 1] == run)) {
    run *= view.shape()[--axes];
  }
  index_.resize(axes);
  run_bytes_ = run * info(view.dtype()).size;
  run_ = view.memory().view.substr(0, run_bytes_);
}

void TensorCursor::lend(std::uint64_t byte_count, Sink& out) {
  while (byte_count > 0) {
    if (run_.empty()) start_next_run();
    const std::string_view part = run_.substr(0, byte_count);
    out.lend(part);
    run_.remove_prefix(part.size());
    byte_count -= part.size();
  }
}

void TensorCursor::start_next_run() {
  for (std::size_t axis = index_.size(); axis-- > 0;) {
    const std::uint64_t stride = view_->strides()[axis];
    run_start_ += stride;
    if (++index_[axis] < view_->shape()[axis]) break;
    run_start_ -= stride * std::exchange(index_[axis], 0);
  }
  run_ = view_->memory().view.substr(run_start_ * info(view_->dtype()).size, run_bytes_);
}

}  // namespace rung::weights
