#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "proto/formats/message_arena.h"
#include "proto/formats/onnx.upb.h"

namespace rung::onnx {

using Integers = std::vector<std::int64_t>;
// The name of a tensor in a graph.
using Value = std::string;
using Attributes = std::map<std::string, std::variant<std::int64_t, float, Integers>>;

// TensorProto's numbers for the types in use.
inline constexpr std::int64_t kFloat = 1;
inline constexpr std::int64_t kInt64 = 7;

// An ONNX graph of operator set 13, from one float tensor, `input`, to another, `output`. The first
// dimension of both counts rows, and is free.
class Graph {
 public:
  static constexpr const char* kInput = "input";

  Value floats(std::span<const float> values, const Integers& shape);
  Value floats(const std::vector<float>& values) { return floats(values, {std::ssize(values)}); }
  Value scalar(double value);
  Value integers(const Integers& values);
  Value node(std::string_view operation, const std::vector<Value>& inputs,
             const Attributes& attributes = {});

  struct Interface {
    Integers input_row;
    Integers output_row;
    std::map<std::string, std::string> metadata;
  };
  // The bytes of the .onnx file. Throws Error if they are more than the format allows.
  std::string finish(const Value& output, const Interface& interface) &&;

 private:
  Value tensor(std::int32_t type, const Integers& shape, std::span<const std::byte> bytes);
  void add_node(std::string_view operation, const std::vector<Value>& inputs, const Value& output,
                const Attributes& attributes);

  MessageArena arena_;
  onnx_GraphProto* graph_ = onnx_GraphProto_new(arena_);
  std::uint64_t tensor_bytes_ = 0;
  std::int64_t values_ = 0;
};

}  // namespace rung::onnx
