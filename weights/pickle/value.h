#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weights/tensor.h"

namespace rung::weights {

// A Python value as inert data. Values point at each other, perhaps in cycles; a Graph owns them.
struct Value {
  enum class Kind {
    kNone,
    kBool,          // integer
    kInteger,       // integer
    kBigInteger,    // text: two's complement, the low byte first
    kFloat,         // real
    kText,          // text
    kBytes,         // text
    kTuple,         // items
    kList,          // items
    kDict,          // entries
    kGlobal,        // text: "module.name"; integer: the length of the module's part
    kCall,          // callee(*arguments), then given state, items and entries
    kInstance,      // callee.__new__(callee, *arguments), then the same
    kPersistentId,  // arguments: the id
    kStorage,       // tensor: its bytes; callee: its class; integer: its length; text: device
    kTensor,        // tensor; text: the device recorded, if any
  };
  using Entry = std::pair<Value*, Value*>;

  Kind kind = Kind::kNone;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text;
  std::vector<Value*> items;
  std::vector<Entry> entries;
  Value* callee = nullptr;
  Value* arguments = nullptr;
  Value* state = nullptr;
  const Tensor* tensor = nullptr;

  bool is(Kind other) const { return kind == other; }
  bool is_sequence() const { return is(Kind::kTuple) || is(Kind::kList); }
  bool is_dict() const { return is(Kind::kDict) || maker() == "collections.OrderedDict"; }
  bool is_object() const { return is(Kind::kCall) || is(Kind::kInstance); }
  // The global that makes this object, as "torch.Size"; empty for anything else.
  std::string_view maker() const;
  // Whether it is made by a global in Python's builtins, as "set" is.
  bool is_builtin(std::string_view name) const;
  // "dict", "int", "argparse.Namespace": for messages.
  std::string_view type_name() const;

  // The entry under a text key, or null.
  Value* find(std::string_view key) const;
  // An object's attribute, or null.
  Value* attribute(std::string_view name) const;

  // Each throws InputError, calling the file damaged, if the value is something else.
  Value& item(std::size_t index) const;
  Value& argument(std::size_t index) const;
  Value& required_attribute(std::string_view name) const;
  std::int64_t as_integer() const;
  std::string_view as_text() const;
  Shape as_shape() const;  // From a tuple, a list or a torch.Size.
  [[noreturn]] void expected(std::string_view what) const;
};

// Owns values and all that they refer to. Moving it keeps pointers to them valid. Whatever adds to
// it throws InputError past the limits in bounds.h.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) = default;

  Value* add(Value value);
  Value* none() { return add({}); }
  Value* boolean(bool value) { return add({.kind = Value::Kind::kBool, .integer = value}); }
  Value* integer(std::int64_t value) {
    return add({.kind = Value::Kind::kInteger, .integer = value});
  }
  Value* text(std::string value) {
    return add({.kind = Value::Kind::kText, .text = keep(std::move(value))});
  }
  Value* tuple(std::vector<Value*> items);
  Value* integers(const Shape& values);  // A tuple.
  Value* dict() { return add({.kind = Value::Kind::kDict}); }
  Value* ordered_dict() { return call(global("collections", "OrderedDict"), {}); }
  Value* global(std::string_view module, std::string_view name);
  Value* call(Value* callee, std::vector<Value*> arguments);
  Value* tensor(Tensor tensor) {
    return add({.kind = Value::Kind::kTensor, .tensor = keep(std::move(tensor))});
  }

  // Each makes its argument last as long as the graph.
  std::string_view keep(std::string bytes);
  const Tensor* keep(Tensor tensor);
  std::string_view keep(const Bytes& bytes);

  // Counts bytes that are about to be made in memory against their limit.
  void charge_bytes(std::uint64_t count);

  // Values are numbered in the order of their making, so a call comes after its arguments.
  std::size_t size() const { return values_.size(); }
  Value& operator[](std::size_t index) { return values_[index]; }
  const Value& operator[](std::size_t index) const { return values_[index]; }

 private:
  std::deque<Value> values_;
  std::deque<Tensor> tensors_;
  std::deque<std::string> strings_;
  std::vector<std::shared_ptr<const void>> owners_;
  std::uint64_t decoded_bytes_ = 0;
};

// Every value that `root` leads to, itself included, once each and in the order of a pickle.
std::vector<const Value*> reachable_from(const Value& root);

// Bounds work that a file can ask for without making values, as by sharing one many times over.
class StepBudget {
 public:
  // Throws InputError once the steps add up to more than the limit.
  void spend(std::uint64_t steps);

 private:
  std::uint64_t spent_ = 0;
};

// Throws InputError if `depth` is past the limit on nesting.
void check_nesting(int depth);

}  // namespace rung::weights
