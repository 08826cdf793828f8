#include "weights/pickle/value.h"

#include <array>
#include <ranges>
#include <unordered_set>

#include "base/lists.h"
#include "base/text.h"
#include "weights/bounds.h"

namespace rung::weights {

std::string_view Value::maker() const {
  return is_object() && callee->is(Kind::kGlobal) ? callee->text : "";
}

bool Value::is_builtin(std::string_view name) const {
  const std::string_view module = maker().substr(0, maker().find('.'));
  return (module == "builtins" || module == "__builtin__") &&
         maker().substr(module.size() + 1) == name;
}

std::string_view Value::type_name() const {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"None", "bool", "int", "int", "float", "str", "bytes", "tuple", "list", "dict", "global",
       "object", "object", "persistent id", "storage", "tensor"});
  static_assert(kNames.size() == static_cast<std::size_t>(Kind::kTensor) + 1);
  return maker().empty() ? kNames[static_cast<std::size_t>(kind)] : maker();
}

Value* Value::find(std::string_view key) const {
  // The last of a repeated key wins, as in Python.
  for (std::size_t i = entries.size(); i-- > 0;) {
    const auto& [name, value] = entries[i];
    if (name->is(Kind::kText) && name->text == key) return value;
  }
  return nullptr;
}

Value* Value::attribute(std::string_view name) const {
  return state == nullptr ? nullptr : state->find(name);
}

Value& Value::item(std::size_t index) const {
  if (index >= items.size()) expected(fmt::format("a sequence of {} or more", index + 1));
  return *items[index];
}

Value& Value::argument(std::size_t index) const {
  if (!is_object()) expected("an object");
  return arguments->item(index);
}

Value& Value::required_attribute(std::string_view name) const {
  Value* found = attribute(name);
  if (found == nullptr) expected(fmt::format("an object with '{}'", name));
  return *found;
}

std::int64_t Value::as_integer() const {
  if (!is(Kind::kInteger)) expected("an int");
  return integer;
}

std::string_view Value::as_text() const {
  if (!is(Kind::kText)) expected("a str");
  return text;
}

Shape Value::as_shape() const {
  const Value& lengths = maker() == "torch.Size" ? argument(0) : *this;
  if (!lengths.is_sequence() || lengths.items.size() > kMaxDimensions) {
    expected(fmt::format("a shape of at most {} dimensions", kMaxDimensions));
  }
  return transformed(lengths.items, &Value::as_integer);
}

void Value::expected(std::string_view what) const {
  throw InputError("it has '{}' where {} belongs; the file is damaged.", type_name(), what);
}

Value* Graph::add(Value value) {
  if (values_.size() >= kMaxValues) {
    throw InputError("it holds more than the limit of {} values.", kMaxValues);
  }
  return &values_.emplace_back(std::move(value));
}

Value* Graph::tuple(std::vector<Value*> items) {
  return add({.kind = Value::Kind::kTuple, .items = std::move(items)});
}

Value* Graph::integers(const Shape& values) {
  return tuple(transformed(values, [this](std::int64_t value) { return integer(value); }));
}

Value* Graph::global(std::string_view module, std::string_view name) {
  if (module.size() + name.size() > kMaxNameBytes) {
    throw InputError("it names a class longer than the limit of {} bytes.", kMaxNameBytes);
  }
  return add({.kind = Value::Kind::kGlobal,
              .integer = std::ssize(module),
              .text = keep(fmt::format("{}.{}", module, name))});
}

Value* Graph::call(Value* callee, std::vector<Value*> arguments) {
  Value* all = tuple(std::move(arguments));
  return add({.kind = Value::Kind::kCall, .callee = callee, .arguments = all});
}

std::string_view Graph::keep(std::string bytes) {
  charge_bytes(bytes.size());
  return strings_.emplace_back(std::move(bytes));
}

const Tensor* Graph::keep(Tensor tensor) {
  charge_bytes(tensor.shape().size() * 2 * sizeof(std::int64_t));
  return &tensors_.emplace_back(std::move(tensor));
}

std::string_view Graph::keep(const Bytes& bytes) {
  if (owners_.empty() || owners_.back() != bytes.owner) owners_.push_back(bytes.owner);
  return bytes.view;
}

void Graph::charge_bytes(std::uint64_t count) {
  if (count > kMaxDecodedBytes - decoded_bytes_) {
    throw InputError("its compressed or encoded parts unpack to more than the limit of {}.",
                     format_bytes(kMaxDecodedBytes));
  }
  decoded_bytes_ += count;
}

std::vector<const Value*> reachable_from(const Value& root) {
  std::vector<const Value*> found;
  std::unordered_set<const Value*> seen;
  std::vector<const Value*> pending{&root};
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    found.push_back(value);
    pending.push_back(value->state);
    for (const auto& [key, entry] : std::views::reverse(value->entries)) {
      pending.insert(pending.end(), {entry, key});
    }
    pending.insert(pending.end(), value->items.rbegin(), value->items.rend());
    pending.insert(pending.end(), {value->arguments, value->callee});
  }
  return found;
}

void StepBudget::spend(std::uint64_t steps) {
  spent_ += steps;
  if (spent_ > kMaxSteps) {
    throw InputError("reading it takes more than the limit of {} steps.", kMaxSteps);
  }
}

void check_nesting(int depth) {
  if (depth > kMaxNesting) {
    throw InputError("its values are nested deeper than the limit of {}.", kMaxNesting);
  }
}

}  // namespace rung::weights
