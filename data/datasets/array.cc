#include "data/datasets/array.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

namespace rung {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Float16 {
  std::uint16_t bits;

  template <typename T>
  explicit operator T() const {
    const int exponent = (bits >> 10) & 0x1F;
    const int fraction = bits & 0x3FF;
    float magnitude = fraction == 0 ? INFINITY : NAN;
    if (exponent == 0) magnitude = std::ldexp(static_cast<float>(fraction), -24);
    if (exponent > 0 && exponent < 31) magnitude = std::ldexp(1024.0F + fraction, exponent - 25);
    return static_cast<T>(bits >> 15 != 0 ? -magnitude : magnitude);
  }
};

// Calls `visit` with a value of the C++ type that holds `type`.
template <typename Visitor>
auto with_stored_type(ElementType type, Visitor visit) {
  switch (type) {
    case ElementType::kUint8:
      return visit(std::uint8_t{});
    case ElementType::kInt8:
      return visit(std::int8_t{});
    case ElementType::kUint16:
      return visit(std::uint16_t{});
    case ElementType::kInt16:
      return visit(std::int16_t{});
    case ElementType::kUint32:
      return visit(std::uint32_t{});
    case ElementType::kInt32:
      return visit(std::int32_t{});
    case ElementType::kUint64:
      return visit(std::uint64_t{});
    case ElementType::kInt64:
      return visit(std::int64_t{});
    case ElementType::kFloat16:
      return visit(Float16{});
    case ElementType::kFloat32:
      return visit(float{});
    case ElementType::kFloat64:
      break;
  }
  return visit(double{});
}

// Files promise no alignment.
template <typename Stored>
Stored load_element(const char* bytes, std::int64_t index) {
  Stored value;
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

template <typename Stored>
Stored byte_swapped(Stored value) {
  auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  std::ranges::reverse(bytes);
  return std::bit_cast<Stored>(bytes);
}

// Images are bytes, and converting them is a good part of a small model's step.
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
void divide_bytes(const char* bytes, std::int64_t count, float divisor, float* __restrict out) {
  for (std::int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<float>(static_cast<std::uint8_t>(bytes[i])) / divisor;
  }
}

template <typename Value>
Array owning_array(std::vector<Value> values, Array::Layout layout) {
  const auto owner = std::make_shared<const std::vector<Value>>(std::move(values));
  return {std::move(layout), reinterpret_cast<const char*>(owner->data()), owner};
}

}  // namespace

std::size_t element_bytes(ElementType type) {
  return with_stored_type(type, [](auto value) { return sizeof value; });
}

std::int64_t values_in(std::span<const std::int64_t> shape) {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::string format_sizes(std::span<const std::int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Array::Array(Layout layout, const char* bytes, std::shared_ptr<const void> owner)
    : layout_(std::move(layout)), bytes_(bytes), owner_(std::move(owner)) {
  row_size_ = values_in(row_shape());
  if (!layout_.column_major) return;
  column_offsets_ = {0};
  std::int64_t stride = rows();
  for (const std::int64_t size : row_shape()) {
    std::vector<std::int64_t> finer;
    for (const std::int64_t offset : column_offsets_) {
      for (std::int64_t i = 0; i < size; ++i) finer.push_back(offset + i * stride);
    }
    column_offsets_ = std::move(finer);
    stride *= size;
  }
}

Array::Array(std::vector<float> values, std::vector<std::int64_t> shape)
    : Array(owning_array(std::move(values), {ElementType::kFloat32, std::move(shape)})) {}

Array::Array(std::vector<double> values, std::vector<std::int64_t> shape)
    : Array(owning_array(std::move(values), {ElementType::kFloat64, std::move(shape)})) {}

Array Array::slice(std::int64_t first, std::int64_t count) const {
  Array part = *this;
  part.layout_.shape[0] = count;
  part.bytes_ += first * (layout_.column_major ? 1 : row_size_) * element_bytes(layout_.type);
  return part;
}

// NOLINTBEGIN(bugprone-signed-char-misuse): int8 values are numbers, not characters.
template <typename Stored, typename T>
void Array::gather_as(std::span<const std::int64_t> rows, T* __restrict out) const {
  const std::int64_t size = row_size_;
  const std::int64_t row_bytes = size * sizeof(Stored);
  const bool plain = !layout_.column_major && (!layout_.big_endian || sizeof(Stored) == 1);
  for (std::size_t i = 0; i < rows.size(); ++i, out += size) {
    if (plain) {
      // Shuffled rows are never in cache, and too short for the processor to see them coming.
      const char* ahead = bytes_ + rows[std::min(i + 2, rows.size() - 1)] * row_bytes;
      for (std::int64_t at = 0; at < std::min<std::int64_t>(row_bytes, 1024); at += 64) {
        __builtin_prefetch(ahead + at);
      }
      const char* row = bytes_ + rows[i] * row_bytes;
      if constexpr (std::is_same_v<Stored, std::uint8_t> && std::is_same_v<T, float>) {
        divide_bytes(row, size, divisor_, out);
        continue;
      }
      for (std::int64_t j = 0; j < size; ++j) out[j] = static_cast<T>(load_element<Stored>(row, j));
    } else {
      for (std::int64_t j = 0; j < size; ++j) {
        const auto value = load_element<Stored>(
            bytes_, layout_.column_major ? rows[i] + column_offsets_[j] : rows[i] * size + j);
        out[j] = static_cast<T>(layout_.big_endian ? byte_swapped(value) : value);
      }
    }
    if constexpr (std::is_floating_point_v<T>) {
      // Multiplying by the reciprocal would differ from PyTorch's x / 255 in the last bit.
      if (const T divisor = divisor_; divisor != 1) {
        for (std::int64_t j = 0; j < size; ++j) out[j] /= divisor;
      }
    }
  }
}
// NOLINTEND(bugprone-signed-char-misuse)

template <typename T>
void Array::gather(std::span<const std::int64_t> rows, T* out) const {
  with_stored_type(layout_.type, [&]<typename Stored>(Stored) { gather_as<Stored>(rows, out); });
}

template <typename T>
void Array::read(std::int64_t first, std::int64_t count, T* out) const {
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  gather(rows, out);
}

template void Array::gather(std::span<const std::int64_t>, float*) const;
template void Array::gather(std::span<const std::int64_t>, double*) const;
template void Array::gather(std::span<const std::int64_t>, std::int64_t*) const;
template void Array::read(std::int64_t, std::int64_t, float*) const;
template void Array::read(std::int64_t, std::int64_t, double*) const;
template void Array::read(std::int64_t, std::int64_t, std::int64_t*) const;

}  // namespace rung
