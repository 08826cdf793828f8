#include "weights/weights.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "weights/bounds.h"
#include "weights/formats/rebuild.h"

namespace rung::weights {
namespace {

class Flattener {
 public:
  explicit Flattener(StepBudget& budget) : budget_(&budget) {}

  Weights run(Value& source) && {
    if (is_any_tensor(source)) return {.entries = {{"tensor", &source}}};
    descend("", source);
    if (const Value* metadata = source.attribute("_metadata");
        metadata != nullptr && source.is_dict()) {
      weights_.metadata = children_of(*metadata, *budget_);
    }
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
      for (const auto& [name, child] : children) add_child(dotted(key, name), *child);
    }
    ancestors_.pop_back();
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
    for (const auto& [name, child] : members("_modules")) descend(dotted(key, name), *child);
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

}  // namespace

std::vector<std::size_t> Weights::first_ties() const {
  std::map<std::tuple<const void*, Dtype, Shape, Shape>, std::size_t> seen;
  std::vector<std::size_t> firsts(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    firsts[i] = i;
    const Tensor* tensor = entries[i].value->tensor;
    if (tensor == nullptr || tensor->element_count() == 0) continue;
    firsts[i] =
        seen.try_emplace({tensor->origin(), tensor->dtype(), tensor->shape(), tensor->strides()}, i)
            .first->second;
  }
  return firsts;
}

std::uint64_t Weights::parameter_count() const {
  const std::vector<std::size_t> firsts = first_ties();
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto& [key, value] = entries[i];
    if (firsts[i] == i && value->is(Value::Kind::kTensor)) count += value->tensor->element_count();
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
