#include "deploy/onnx/graph.h"

#include <bit>
#include <limits>

#include "base/errors.h"
#include "base/text.h"

// Field numbers are those of onnx.proto.

namespace rung::onnx {
namespace {

static_assert(std::endian::native == std::endian::little);

// Each of these gives one field in Protobuf's wire format. A message is its fields, end to end.
std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
std::string integer_field(int number, std::int64_t value) {
  return varint(number << 3) + varint(value);
}
std::string bytes_field(int number, std::string_view bytes) {
  return (varint(number << 3 | 2) + varint(bytes.size())).append(bytes);
}
std::string float_field(int number, float value) {
  return varint(number << 3 | 5).append(reinterpret_cast<const char*>(&value), sizeof value);
}

struct AttributeFields {
  static constexpr int kType = 20;

  std::string operator()(float value) const {
    return float_field(2, value) + integer_field(kType, 1);
  }
  std::string operator()(std::int64_t value) const {
    return integer_field(3, value) + integer_field(kType, 2);
  }
  std::string operator()(const Integers& values) const {
    std::string fields;
    for (const std::int64_t value : values) fields += integer_field(8, value);
    return fields + integer_field(kType, 7);
  }
};

std::string value_info(std::string_view name, const Integers& row) {
  constexpr int kDimension = 1, kSize = 1, kSymbol = 2;
  std::string shape = bytes_field(kDimension, bytes_field(kSymbol, "batch"));
  for (const std::int64_t size : row) shape += bytes_field(kDimension, integer_field(kSize, size));
  constexpr int kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2;
  const std::string tensor = integer_field(kElementType, kFloat) + bytes_field(kShape, shape);
  return bytes_field(kName, name) + bytes_field(kType, bytes_field(kTensorType, tensor));
}

}  // namespace

Value Graph::tensor(std::int64_t type, const Integers& shape, std::span<const std::byte> bytes) {
  constexpr int kInitializer = 5, kDimensions = 1, kDataType = 2, kName = 8, kRawData = 9;
  Value name = fmt::format("constant_{}", values_++);
  std::string fields;
  for (const std::int64_t size : shape) fields += integer_field(kDimensions, size);
  fields += integer_field(kDataType, type) + bytes_field(kName, name);
  fields += bytes_field(kRawData, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  fields_ += bytes_field(kInitializer, fields);
  return name;
}

Value Graph::floats(std::span<const float> values, const Integers& shape) {
  return tensor(kFloat, shape, std::as_bytes(values));
}

Value Graph::scalar(double value) {
  const auto narrow = static_cast<float>(value);
  return floats({&narrow, 1}, {});
}

Value Graph::integers(const Integers& values) {
  return tensor(kInt64, {std::ssize(values)}, std::as_bytes(std::span(values)));
}

void Graph::add_node(std::string_view operation, const std::vector<Value>& inputs,
                     const Value& output, const Attributes& attributes) {
  constexpr int kNode = 1, kInputs = 1, kOutputs = 2, kName = 3, kOperation = 4, kAttribute = 5;
  std::string fields;
  for (const Value& input : inputs) fields += bytes_field(kInputs, input);
  fields += bytes_field(kOutputs, output) + bytes_field(kName, output) +
            bytes_field(kOperation, operation);
  for (const auto& [name, value] : attributes)
    fields += bytes_field(kAttribute, bytes_field(1, name) + std::visit(AttributeFields(), value));
  fields_ += bytes_field(kNode, fields);
}

Value Graph::node(std::string_view operation, const std::vector<Value>& inputs,
                  const Attributes& attributes) {
  Value output = fmt::format("{}_{}", operation, values_++);
  add_node(operation, inputs, output, attributes);
  return output;
}

std::string Graph::finish(const Value& output, const Interface& interface) && {
  constexpr int kName = 2, kInputs = 11, kOutputs = 12;
  add_node("Identity", {output}, "output", {});
  fields_ += bytes_field(kName, "rung") +
             bytes_field(kInputs, value_info(kInput, interface.input_row)) +
             bytes_field(kOutputs, value_info("output", interface.output_row));

  constexpr int kFormat = 1, kProducer = 2, kGraph = 7, kOperatorSet = 8, kMetadata = 14;
  std::string model = integer_field(kFormat, 7) + bytes_field(kProducer, "rung") +
                      bytes_field(kGraph, fields_) +
                      bytes_field(kOperatorSet, bytes_field(1, "") + integer_field(2, 13));
  for (const auto& [key, text] : interface.metadata)
    model += bytes_field(kMetadata, bytes_field(1, key) + bytes_field(2, text));
  if (model.size() > std::numeric_limits<std::int32_t>::max()) {
    throw Error("the ONNX file would have {}, and the format's limit is 2 GiB; take fewer trials.",
                format_bytes(model.size()));
  }
  return model;
}

}  // namespace rung::onnx
