#include "weights/plain.h"

#include <algorithm>
#include <unordered_map>

#include "base/files.h"
#include "weights/cast.h"
#include "weights/formats/numpy.h"
#include "weights/formats/rebuild.h"
#include "weights/quantized.h"
#include "weights/weights.h"

namespace rung::weights {
namespace {

class PlainCopier {
 public:
  explicit PlainCopier(Graph& graph) : graph_(&graph) {}

  std::set<std::string_view> replaced;
  bool has_script_objects = false;

  Value* copy(Value& value, int depth) {
    if (!value.is_sequence() && !value.is_object() && !value.is(Kind::kDict) &&
        !value.is(Kind::kGlobal) && !value.is(Kind::kPersistentId)) {
      return &value;
    }
    check_nesting(depth);
    // The place is known before it is filled, so that a cycle can lead back to it.
    const auto [known, is_new] = copies_.try_emplace(&value);
    if (!is_new) return known->second;
    Value* place = known->second = graph_->none();
    *place = value.is_object() ? copy_object(value, depth + 1) : copy_data(value, depth + 1);
    return place;
  }

 private:
  using Kind = Value::Kind;

  Value copy_data(const Value& value, int depth) {
    if (value.is(Kind::kPersistentId)) return alias(*value.arguments, depth);
    if (value.is(Kind::kGlobal)) {
      if (is_native(value)) return value;
      replaced.insert(value.text);
      return {.kind = Kind::kText, .text = value.text};
    }
    return with_contents_of(value, {.kind = value.kind}, depth);
  }

  Value with_contents_of(const Value& value, Value made, int depth) {
    budget_.spend(value.items.size() + value.entries.size());
    if (made.is_sequence()) {
      for (Value* item : value.items) made.items.push_back(copy(*item, depth));
      return made;
    }
    for (const auto& [key, entry] : value.entries) {
      made.entries.emplace_back(copy_hashable(*key, depth), copy(*entry, depth));
    }
    return made;
  }

  // The copy of a part that stands for the whole.
  Value alias(Value& part, int depth) {
    const Value& copied = *copy(part, depth);
    budget_.spend(copied.items.size() + copied.entries.size());
    return copied;
  }

  // An object that served as a key cannot do so as a dict; it gets a name instead.
  Value* copy_hashable(Value& key, int depth) {
    Value* copied = copy(key, depth);
    if (is_hashable(*copied, depth)) return copied;
    return graph_->text(fmt::format("{} #{}", key.type_name(), ++named_keys_));
  }

  bool is_hashable(const Value& value, int depth) {
    check_nesting(depth);
    budget_.spend(1);
    if (value.is(Kind::kList) || value.is_dict() || value.is_builtin("set") ||
        value.is_builtin("bytearray")) {
      return false;
    }
    return std::ranges::all_of(value.items,
                               [&](const Value* item) { return is_hashable(*item, depth + 1); });
  }

  Value copy_object(Value& object, int depth) {
    if (object.is_dict()) return copy_ordered_dict(object, depth);
    if (object.is_builtin("set") || object.is_builtin("frozenset")) return copy_set(object, depth);
    if (object.maker() == "torch.device") {
      return *graph_->call(object.callee, {graph_->text("cpu")});
    }
    if (object.maker().ends_with("._rebuild_wrapper_subclass")) {
      throw InputError(
          "it holds tensors of the class {}, which only that class can make whole; save plain "
          "tensors, as full_tensor() gives for a DTensor.",
          object.argument(0).text);
    }
    if (!object.maker().empty() && is_native(*object.callee)) {
      return {.kind = object.kind,
              .callee = object.callee,
              .arguments = copy(*object.arguments, depth)};
    }
    if (object.maker() == "torch.ScriptObject" && is_packed_object(object)) {
      has_script_objects = true;
      return {.kind = object.kind,
              .callee = object.callee,
              .arguments = copy(*object.arguments, depth),
              .state = copy(*object.state, depth)};
    }
    replaced.insert(object.type_name());
    return copy_foreign_object(object, depth);
  }

  Value copy_ordered_dict(const Value& dict, int depth) {
    Value made = with_contents_of(dict, *graph_->ordered_dict(), depth);
    if (dict.state != nullptr && dict.state->is(Kind::kDict)) made.state = copy(*dict.state, depth);
    return made;
  }

  Value copy_set(const Value& set, int depth) {
    Value* members = graph_->add({.kind = Kind::kList});
    if (!set.arguments->items.empty()) {
      for (Value* member : set.argument(0).items) {
        members->items.push_back(copy_hashable(*member, depth));
      }
    }
    return *graph_->call(graph_->global("builtins", "set"), {members});
  }

  Value copy_foreign_object(Value& object, int depth) {
    const std::string_view maker = object.maker();
    if (const auto tensor = numpy_tensor(object)) {
      return maker.ends_with("scalar") ? number(*tensor) : *graph_->tensor(*tensor);
    }
    if (object.state != nullptr) budget_.spend(object.state->entries.size());
    if (is_module(object)) {
      const Weights weights = flatten(object, budget_);
      weights.require_state_dict();
      return alias(*weights.to_value(*graph_), depth);
    }
    if (maker == "_io.BytesIO" && object.state != nullptr) {
      return alias(object.state->item(0), depth);
    }
    if (maker.starts_with("pathlib.")) {
      Path path;
      for (const Value* part : object.arguments->items) {
        graph_->charge_bytes(part->text.size() + 1);
        path /= part->text;
      }
      return *graph_->text(path.string());
    }
    if (maker.starts_with("omegaconf.")) {
      for (const char* name : {"_content", "_val"}) {
        if (Value* held = object.attribute(name)) return alias(*held, depth);
      }
    }
    if (!object.entries.empty()) return with_contents_of(object, {.kind = Kind::kDict}, depth);
    if (!object.items.empty()) return with_contents_of(object, {.kind = Kind::kList}, depth);
    if (object.state != nullptr && object.state->is_dict()) {
      return with_contents_of(*object.state, {.kind = Kind::kDict}, depth);
    }
    if (object.state != nullptr) return alias(*object.state, depth);
    const std::vector<Value*>& arguments = object.arguments->items;
    if (arguments.empty() || maker == "collections.defaultdict") return {.kind = Kind::kDict};
    return alias(arguments.size() == 1 ? *arguments[0] : *object.arguments, depth);
  }

  Value number(const Tensor& scalar) {
    const std::string_view bytes = scalar.memory().view;
    if (scalar.dtype() == Dtype::kInt64) {
      return *graph_->integer(ByteReader(bytes, "a number").read<std::int64_t>());
    }
    if (scalar.dtype() == Dtype::kUint64) {
      return {.kind = Kind::kBigInteger, .text = graph_->keep(std::string(bytes) + '\0')};
    }
    const std::vector<double> parts = to_doubles(bytes, scalar.dtype());
    if (parts.size() != 1) return *graph_->tensor(scalar);
    if (is_castable(scalar.dtype())) return {.kind = Kind::kFloat, .real = parts[0]};
    return {.kind = scalar.dtype() == Dtype::kBool ? Kind::kBool : Kind::kInteger,
            .integer = static_cast<std::int64_t>(parts[0])};
  }

  Graph* graph_;
  StepBudget budget_;
  std::unordered_map<const Value*, Value*> copies_;
  int named_keys_ = 0;
};

}  // namespace

PlainCopy make_plain(Value& value, Graph& graph) {
  PlainCopier copier(graph);
  Value* copy = copier.copy(value, 0);
  return {copy, std::move(copier.replaced), copier.has_script_objects};
}

}  // namespace rung::weights
