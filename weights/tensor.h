#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weights/bytes.h"
#include "weights/dtype.h"
#include "weights/sink.h"

namespace rung::weights {

using Shape = std::vector<std::int64_t>;

// "[3, 4]".
std::string format_shape(const Shape& shape);

// The strides, in elements, of a row-major tensor.
Shape row_major_strides(const Shape& shape);

// An immutable CPU tensor: a view of memory, or a recipe that streams its elements when asked.
// Copies share the elements, and may be used on different threads. Whatever makes one throws
// InputError if the shape is impossible or the elements would lie outside the memory.
class Tensor {
 public:
  using Producer = std::function<void(Sink&)>;

  // Borrows row-major bytes, which must outlive every copy.
  Tensor(Dtype dtype, Shape shape, std::string_view bytes);

  // `strides` count elements, from the start of `memory`.
  static Tensor view(Dtype dtype, Shape shape, Shape strides, Bytes memory);
  // `produce` writes the elements in row-major order, each time that it is called.
  static Tensor computed(Dtype dtype, Shape shape, Producer produce);

  Dtype dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  std::uint64_t element_count() const { return element_count_; }
  std::uint64_t byte_count() const { return element_count_ * info(dtype_).size; }

  bool is_computed() const { return produce_ != nullptr; }
  // From the first element to the last. Empty if the tensor is computed.
  const Bytes& memory() const { return memory_; }
  // Shared by tensors that start at the same element or have the same recipe.
  const void* origin() const;

  // The elements in row-major order, not necessarily aligned. They are the tensor's own memory
  // where that is possible, and are otherwise put in `scratch`.
  std::string_view contiguous_bytes(std::string& scratch) const;
  // Streams the same bytes. The tensor must outlive the stream.
  void write_to(Sink& out) const;

  // This tensor if it is a view, and otherwise a view of its elements, computed now.
  Tensor in_memory() const;
  // A view of `length` slices along `axis`, from `start`.
  Tensor narrow(std::size_t axis, std::int64_t start, std::int64_t length) const;

 private:
  Tensor(Dtype dtype, Shape shape);

  Dtype dtype_;
  Shape shape_;
  Shape strides_;
  std::uint64_t element_count_ = 1;
  Bytes memory_;
  std::shared_ptr<const Producer> produce_;
};

// Streams a view's elements in row-major order, a part at a time, in the longest runs that its
// strides allow. The view must outlive the cursor.
class TensorCursor {
 public:
  // Throws InputError if the view would grow by more than kMaxExpansionBytes.
  explicit TensorCursor(const Tensor& view);

  // There must be that many left.
  void lend(std::uint64_t byte_count, Sink& out);

 private:
  void start_next_run();

  const Tensor* view_;
  Shape index_;  // Along the leading axes, those that a run does not cover.
  std::uint64_t run_bytes_;
  std::uint64_t run_start_ = 0;  // In elements.
  std::string_view run_;
};

}  // namespace rung::weights
