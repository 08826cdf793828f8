#include "deploy/onnx/graph.h"

#include <bit>
#include <limits>

#include "base/errors.h"
#include "base/text.h"

namespace rung::onnx {
namespace {

static_assert(std::endian::native == std::endian::little);

struct AttributeSetter {
  onnx_AttributeProto* attribute;
  upb_Arena* arena;

  void operator()(float value) const {
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_FLOAT);
    onnx_AttributeProto_set_f(attribute, value);
  }
  void operator()(std::int64_t value) const {
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_INT);
    onnx_AttributeProto_set_i(attribute, value);
  }
  void operator()(const Integers& values) const {
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_INTS);
    for (const std::int64_t value : values) onnx_AttributeProto_add_ints(attribute, value, arena);
  }
};

void describe_rows(onnx_ValueInfoProto* info, std::string_view name, const Integers& row,
                   const MessageArena& arena) {
  onnx_ValueInfoProto_set_name(info, arena.copy(name));
  auto* tensor =
      onnx_TypeProto_mutable_tensor_type(onnx_ValueInfoProto_mutable_type(info, arena), arena);
  onnx_TypeProto_Tensor_set_elem_type(tensor, kFloat);
  auto* shape = onnx_TypeProto_Tensor_mutable_shape(tensor, arena);
  onnx_Shape_Dimension_set_dim_param(onnx_Shape_add_dim(shape, arena), arena.copy("batch"));
  for (const std::int64_t size : row)
    onnx_Shape_Dimension_set_dim_value(onnx_Shape_add_dim(shape, arena), size);
}

}  // namespace

Value Graph::tensor(std::int32_t type, const Integers& shape, std::span<const std::byte> bytes) {
  Value name = fmt::format("constant_{}", values_++);
  auto* constant = onnx_GraphProto_add_initializer(graph_, arena_);
  for (const std::int64_t size : shape) onnx_TensorProto_add_dims(constant, size, arena_);
  onnx_TensorProto_set_data_type(constant, type);
  onnx_TensorProto_set_name(constant, arena_.copy(name));
  onnx_TensorProto_set_raw_data(
      constant, arena_.copy({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  tensor_bytes_ += bytes.size();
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
  auto* added = onnx_GraphProto_add_node(graph_, arena_);
  for (const Value& input : inputs) onnx_NodeProto_add_input(added, arena_.copy(input), arena_);
  onnx_NodeProto_add_output(added, arena_.copy(output), arena_);
  onnx_NodeProto_set_name(added, arena_.copy(output));
  onnx_NodeProto_set_op_type(added, arena_.copy(operation));
  for (const auto& [name, value] : attributes) {
    auto* attribute = onnx_NodeProto_add_attribute(added, arena_);
    onnx_AttributeProto_set_name(attribute, arena_.copy(name));
    std::visit(AttributeSetter{attribute, arena_}, value);
  }
}

Value Graph::node(std::string_view operation, const std::vector<Value>& inputs,
                  const Attributes& attributes) {
  Value output = fmt::format("{}_{}", operation, values_++);
  add_node(operation, inputs, output, attributes);
  return output;
}

std::string Graph::finish(const Value& output, const Interface& interface) && {
  add_node("Identity", {output}, "output", {});
  onnx_GraphProto_set_name(graph_, arena_.copy("rung"));
  describe_rows(onnx_GraphProto_add_input(graph_, arena_), kInput, interface.input_row, arena_);
  describe_rows(onnx_GraphProto_add_output(graph_, arena_), "output", interface.output_row, arena_);

  auto* model = onnx_ModelProto_new(arena_);
  onnx_ModelProto_set_ir_version(model, 7);
  onnx_ModelProto_set_producer_name(model, arena_.copy("rung"));
  onnx_ModelProto_set_graph(model, graph_);
  auto* operators = onnx_ModelProto_add_opset_import(model, arena_);
  onnx_OperatorSetIdProto_set_domain(operators, arena_.copy(""));
  onnx_OperatorSetIdProto_set_version(operators, 13);
  for (const auto& [key, text] : interface.metadata) {
    auto* entry = onnx_ModelProto_add_metadata_props(model, arena_);
    onnx_StringStringEntryProto_set_key(entry, arena_.copy(key));
    onnx_StringStringEntryProto_set_value(entry, arena_.copy(text));
  }
  const std::string_view file = arena_.bytes_of(model, onnx_ModelProto_serialize);
  if (file.empty() || file.size() > std::numeric_limits<std::int32_t>::max()) {
    throw Error("the ONNX file would have {}, and the format's limit is 2 GiB; take fewer trials.",
                format_bytes(tensor_bytes_));
  }
  return std::string(file);
}

}  // namespace rung::onnx
