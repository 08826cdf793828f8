#include "weights/weights.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_set>

#include "base/text.h"
#include "weights/bounds.h"
#include "weights/formats/rebuild.h"
#include "weights/quantized.h"

namespace rung::weights {
namespace {

class Flattener {
 public:
  explicit Flattener(StepBudget& budget) : budget_(&budget) {}

  Weights run(Value& source) && {
    if (is_any_tensor(source)) return {.entries = {{"tensor", &source}}};
    descend("", source);
    return std::move(weights_);
  }

 private:
  void descend(const std::string& key, const Value& value) {
    if (std::ranges::count(ancestors_, &value) > 0) return;
    ancestors_.push_back(&value);
    check_nesting(static_cast<int>(ancestors_.size()));
    const std::vector<Weights::Entry> children = children_of(value, *budget_);
    if (is_module(value)) {
      add_module(key, value);
    } else {
      add_metadata(key, value);
      const auto quantized = quantized_state_keys(value);
      for (const auto& [name, child] : children) {
        if (quantized.contains(name)) {
          add(dotted(key, name), *child);
        } else {
          add_child(dotted(key, name), *child);
        }
      }
    }
    ancestors_.pop_back();
  }

  // Also that of a nested dict: without its version, a quantized layer looks for other keys.
  void add_metadata(const std::string& key, const Value& dict) {
    const Value* metadata = dict.is_dict() ? dict.attribute("_metadata") : nullptr;
    if (metadata == nullptr) return;
    for (const auto& [path, versions] : children_of(*metadata, *budget_)) {
      budget_->spend(key.size());
      weights_.metadata.push_back({path.empty() ? key : dotted(key, path), versions});
    }
  }

  void add_child(const std::string& key, Value& child) {
    if (is_any_tensor(child) || is_opaque_key(key)) return add(key, child);
    const std::size_t entries_before = weights_.entries.size();
    const std::size_t others_before = weights_.others.size();
    budget_->spend(child.entries.size());
    if (!is_optimizer_state(child)) descend(key, child);
    if (weights_.entries.size() > entries_before) return;
    weights_.others.resize(others_before);
    weights_.others.push_back({key, &child});
  }

  // In the order of nn.Module.state_dict.
  void add_module(const std::string& key, const Value& module) {
    const auto members = [&](std::string_view name) {
      const Value* found = module.attribute(name);
      return found == nullptr ? std::vector<Weights::Entry>() : children_of(*found, *budget_);
    };
    std::set<std::string_view> transient;
    const Value* set = module.attribute("_non_persistent_buffers_set");
    if (set != nullptr && set->is_builtin("set")) {
      budget_->spend(set->argument(0).items.size());
      for (const Value* name : set->argument(0).items) transient.insert(name->text);
    }
    for (const char* group : {"_parameters", "_buffers"}) {
      for (const auto& [name, value] : members(group)) {
        if (is_any_tensor(*value) && !transient.contains(name)) add(dotted(key, name), *value);
      }
    }
    const auto quantized = quantized_state_keys(*module.state);
    for (const auto& [name, value] : module.state->entries) {
      if (quantized.empty()) break;
      if (quantized.contains(std::string(name->text))) add_packed(dotted(key, name->text), *value);
    }
    for (const auto& [name, child] : members("_modules")) {
      if (is_self_packing_layer(*child)) {
        add_packed(dotted(key, name), *child);
      } else {
        descend(dotted(key, name), *child);
      }
    }
  }

  void add_packed(const std::string& key, Value& value) {
    add(key, value);
    if (!weights_.packed_in_module) weights_.packed_in_module = key;
  }

  void add(const std::string& key, Value& value) {
    if (keys_.size() == kMaxKeys) {
      throw InputError("it has more than the limit of {} keys.", kMaxKeys);
    }
    if (!keys_.insert(key).second) {
      throw InputError("two of its tensors have the key '{}'; choose one part with --key.", key);
    }
    weights_.entries.push_back({key, &value});
  }

  StepBudget* budget_;
  Weights weights_;
  std::set<std::string> keys_;
  std::vector<const Value*> ancestors_;
};

Value* entries_as_dict(const std::vector<Weights::Entry>& entries, Graph& graph) {
  Value* dict = graph.ordered_dict();
  for (const auto& [key, value] : entries) dict->entries.emplace_back(graph.text(key), value);
  return dict;
}

// Equal for tensors that are tied.
using Identity = std::tuple<const void*, Dtype, Shape, Shape>;

Identity identity_of(const Tensor& tensor) {
  return {tensor.origin(), tensor.dtype(), tensor.shape(), tensor.strides()};
}

bool holds_packed_tensors(const Weights::Entry& entry) {
  return is_packed(entry.key, *entry.value) || is_self_packing_layer(*entry.value);
}

// A tensor itself, or those packed in a value, in order. Skips what is in `seen`, and adds to it.
std::vector<const Value*> tensors_within(const Value& holder,
                                         std::unordered_set<const Value*>& seen,
                                         StepBudget& budget) {
  std::vector<const Value*> tensors;
  for (std::vector<const Value*> pending{&holder}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    if (is_any_tensor(*value)) {
      tensors.push_back(value);
      continue;
    }
    budget.spend(1 + value->items.size());
    pending.push_back(value->state);
    pending.insert(pending.end(), value->items.rbegin(), value->items.rend());
  }
  return tensors;
}

std::uint64_t special_element_count(const Value& tensor) {
  const std::optional<Shape> shape = shape_of(tensor);
  if (!shape) return 0;
  std::uint64_t count = 1;
  for (const std::int64_t length : *shape) count *= static_cast<std::uint64_t>(length);
  return count;
}

}  // namespace

void Weights::require_state_dict() const {
  if (!packed_in_module) return;
  throw InputError(
      "it holds a whole quantized module, whose '{}' only PyTorch can make a state dict of; load "
      "it there and save its state_dict().",
      *packed_in_module);
}

std::vector<std::size_t> Weights::first_ties() const {
  std::map<Identity, std::size_t> seen;
  std::vector<std::size_t> firsts(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    firsts[i] = i;
    const Tensor* tensor = entries[i].value->tensor;
    if (tensor == nullptr || tensor->element_count() == 0) continue;
    firsts[i] = seen.try_emplace(identity_of(*tensor), i).first->second;
  }
  return firsts;
}

std::uint64_t Weights::parameter_count() const {
  std::unordered_set<const Value*> seen;
  std::set<Identity> counted;
  StepBudget budget;
  std::uint64_t count = 0;
  for (const Entry& entry : entries) {
    if (!is_any_tensor(*entry.value) && !holds_packed_tensors(entry)) continue;
    for (const Value* tensor : tensors_within(*entry.value, seen, budget)) {
      if (!tensor->is(Value::Kind::kTensor)) {
        count += special_element_count(*tensor);
      } else if (counted.insert(identity_of(*tensor->tensor)).second) {
        count += tensor->tensor->element_count();
      }
    }
  }
  return count;
}

Value* Weights::to_value(Graph& graph) const {
  Value* dict = entries_as_dict(entries, graph);
  if (!metadata.empty()) {
    dict->state = graph.dict();
    dict->state->entries.emplace_back(graph.text("_metadata"), entries_as_dict(metadata, graph));
  }
  return dict;
}

Weights flatten(Value& source, StepBudget& budget) { return Flattener(budget).run(source); }

const Value& unpacked_weight(const Weights::Entry& entry, StepBudget& budget) {
  if (!holds_packed_tensors(entry)) return *entry.value;
  std::unordered_set<const Value*> seen;
  for (const Value* tensor : tensors_within(*entry.value, seen, budget)) {
    if (shape_of(*tensor).value_or(Shape()).size() > 1) return *tensor;
  }
  return *entry.value;
}

bool is_opaque_key(std::string_view key) {
  // The second kind is the dtype, and the pair of weight and bias, of a quantized layer.
  return key.ends_with("_extra_state") || key.find("_packed_params.") != key.npos;
}

bool is_any_tensor(const Value& value) {
  return value.is(Value::Kind::kTensor) || is_special_tensor(value);
}

bool is_module(const Value& value) {
  return value.attribute("_parameters") != nullptr && value.attribute("_modules") != nullptr;
}

bool is_optimizer_state(const Value& value) {
  return value.find("param_groups") != nullptr && value.find("state") != nullptr;
}

std::vector<Weights::Entry> children_of(const Value& value, StepBudget& budget) {
  std::vector<Weights::Entry> children;
  const auto add_entries = [&](const Value& dict) {
    for (const auto& [key, child] : dict.entries) {
      std::string name(key->text.substr(0, kMaxNameBytes + 1));
      if (key->is(Value::Kind::kInteger)) {
        name = std::to_string(key->integer);
      } else if (!key->is(Value::Kind::kText)) {
        name = fmt::format("#{}", children.size());
      }
      budget.spend(1 + name.size() / sizeof(Value));
      children.push_back({std::move(name), child});
    }
  };
  add_entries(value);
  budget.spend(value.items.size());
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    children.push_back({std::to_string(i), value.items[i]});
  }
  // A mapping's attributes, such as _metadata, are no part of what it holds.
  if (value.state != nullptr && children.empty() && !value.is_dict()) {
    add_entries(*value.state);
  } else if (value.state != nullptr) {
    budget.spend(value.state->entries.size());
  }
  return children;
}

std::string dotted(std::string_view parent, std::string_view name) {
  std::string key = parent.empty() ? std::string(name) : fmt::format("{}.{}", parent, name);
  if (key.size() > kMaxNameBytes) {
    throw InputError("the key '{}' is longer than the limit of {} bytes.", shortened(key, 60),
                     kMaxNameBytes);
  }
  return key;
}

}  // namespace rung::weights
