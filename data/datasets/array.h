#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace rung {

enum class ElementType {
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kUint32,
  kInt32,
  kUint64,
  kInt64,
  kFloat16,
  kFloat32,
  kFloat64
};

std::size_t element_bytes(ElementType type);

// The product of the sizes: 1 if there are none.
std::int64_t values_in(std::span<const std::int64_t> shape);
// "[28, 28]".
std::string format_sizes(std::span<const std::int64_t> shape);

// Rows of numbers, kept as their file has them and converted only as they are gathered. Copies
// share the bytes, which never change, so any number of threads may gather at once.
class Array {
 public:
  struct Layout {
    ElementType type = ElementType::kFloat32;
    std::vector<std::int64_t> shape;  // The first size counts rows.
    bool big_endian = false;
    bool column_major = false;
  };

  Array() = default;
  // `owner` keeps `bytes` alive.
  Array(Layout layout, const char* bytes, std::shared_ptr<const void> owner);
  Array(std::vector<float> values, std::vector<std::int64_t> shape);
  Array(std::vector<double> values, std::vector<std::int64_t> shape);

  ElementType type() const { return layout_.type; }
  std::int64_t rows() const { return layout_.shape.front(); }
  std::vector<std::int64_t> row_shape() const {
    return {layout_.shape.begin() + 1, layout_.shape.end()};
  }
  std::int64_t row_size() const { return row_size_; }

  // A view of `count` rows from `first` on.
  Array slice(std::int64_t first, std::int64_t count) const;

  // From now on, values gathered as floating point are divided by this.
  void set_divisor(float divisor) { divisor_ = divisor; }

  // Writes row_size() values for each of `rows`, which must exist. T is float, double or int64_t.
  template <typename T>
  void gather(std::span<const std::int64_t> rows, T* out) const;
  // The same for `count` rows from `first` on.
  template <typename T>
  void read(std::int64_t first, std::int64_t count, T* out) const;

 private:
  template <typename Stored, typename T>
  void gather_as(std::span<const std::int64_t> rows, T* out) const;

  Layout layout_{.shape = {0}};
  const char* bytes_ = nullptr;
  std::shared_ptr<const void> owner_;
  std::int64_t row_size_ = 0;
  std::vector<std::int64_t>
      column_offsets_;  // If column-major: of each value from its row's first.
  float divisor_ = 1;
};

}  // namespace rung
