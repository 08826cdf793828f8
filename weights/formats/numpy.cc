#include "weights/formats/numpy.h"

#include <algorithm>

namespace rung::weights {
namespace {

enum class Order { kRowMajor, kColumnMajor };

std::optional<Tensor> array_of(const Value& data, const Value& type, const Shape& shape,
                               Order order) {
  if (type.maker() != "numpy.dtype" || type.state == nullptr) return std::nullopt;
  const auto dtype = find_dtype(&DtypeInfo::numpy, type.argument(0).text);
  if (!dtype || type.state->item(1).text == ">") return std::nullopt;
  Tensor packed(*dtype, shape, (data.is_builtin("bytearray") ? data.argument(0) : data).text);
  if (order == Order::kRowMajor) return packed;
  Shape strides = row_major_strides({shape.rbegin(), shape.rend()});
  std::ranges::reverse(strides);
  return Tensor::view(*dtype, shape, strides, packed.memory());
}

}  // namespace

std::optional<Tensor> numpy_tensor(const Value& value) {
  // The module is numpy.core before NumPy 2, and numpy._core since.
  const std::string_view maker = value.maker();
  if (!maker.starts_with("numpy.")) return std::nullopt;
  if (maker.ends_with(".multiarray.scalar")) {
    return array_of(value.argument(1), value.argument(0), {}, Order::kRowMajor);
  }
  if (maker.ends_with(".multiarray._reconstruct") && value.state != nullptr) {
    const Value& state = *value.state;
    return array_of(state.item(4), state.item(2), state.item(1).as_shape(),
                    state.item(3).integer != 0 ? Order::kColumnMajor : Order::kRowMajor);
  }
  if (maker.ends_with(".numeric._frombuffer")) {  // Protocol 5.
    const std::string_view order = value.argument(3).text;
    if (order != "C" && order != "F") return std::nullopt;
    return array_of(value.argument(0), value.argument(1), value.argument(2).as_shape(),
                    order == "F" ? Order::kColumnMajor : Order::kRowMajor);
  }
  return std::nullopt;
}

}  // namespace rung::weights
