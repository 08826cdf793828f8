#include "weights/reshard/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/lists.h"
#include "base/text.h"
#include "weights/concatenate.h"

namespace rung::weights {
namespace {

std::string describe_tensor(const Tensor& tensor) {
  return fmt::format("{} {}", info(tensor.dtype()).name, format_shape(tensor.shape()));
}

// What one new rank gets: its share of the first fused part, then of the second, and so on. A part
// runs through the old ranks in order, so a share is a few slices of theirs.
Tensor share_of(const std::vector<Value*>& inputs, const ShardRule& rule, std::int64_t unit,
                std::int64_t rank, std::int64_t ranks) {
  std::vector<Tensor> slices;
  std::int64_t part_start = 0;
  for (const std::int64_t part : rule.parts) {
    const std::int64_t held = part * unit;
    const std::int64_t share = held * std::ssize(inputs) / ranks;
    for (std::int64_t at = rank * share, end = at + share; at < end;) {
      const std::int64_t length = std::min(held - at % held, end - at);
      slices.push_back(
          inputs[at / held]->tensor->narrow(*rule.split_axis, part_start + at % held, length));
      at += length;
    }
    part_start += held;
  }
  return slices.empty() ? *inputs[0]->tensor : concatenate(std::move(slices), *rule.split_axis);
}

std::vector<Tensor> split_anew(const PlannedKey& planned, std::int64_t ranks) {
  const ShardRule& rule = *planned.rule;
  const std::size_t axis = *rule.split_axis;
  const std::int64_t length = planned.inputs[0]->tensor->shape()[axis];
  const std::int64_t units = std::reduce(rule.parts.begin(), rule.parts.end());
  if (length % units != 0) {
    throw InputError(
        "'{}' has {} along axis {} in each shard, which is uneven for fused parts of {}; check the "
        "rule '{}'.",
        planned.key, length, axis, fmt::join(rule.parts, ":"), rule.label);
  }
  for (const std::int64_t part : rule.parts) {
    const std::int64_t whole = part * (length / units) * std::ssize(planned.inputs);
    if (whole % ranks == 0) continue;
    throw InputError(
        "{}'{}' has {} along axis {}, an uneven split over {} ranks; choose a --to that divides "
        "it.",
        rule.parts.size() > 1 ? "a fused part of " : "", planned.key, whole, axis, ranks);
  }
  return transformed(std::views::iota(std::int64_t{0}, ranks), [&](std::int64_t rank) {
    return share_of(planned.inputs, rule, length / units, rank, ranks);
  });
}

bool are_tied(const PlannedKey& a, const PlannedKey& b) {
  return a.rule->split_axis == b.rule->split_axis && a.rule->parts == b.rule->parts &&
         std::ranges::equal(a.inputs, b.inputs, [](const Value* x, const Value* y) {
           return x->tensor->origin() == y->tensor->origin() &&
                  x->tensor->dtype() == y->tensor->dtype() &&
                  x->tensor->shape() == y->tensor->shape() &&
                  x->tensor->strides() == y->tensor->strides();
         });
}

class Planner {
 public:
  Planner(const std::vector<Checkpoint>& shards, const std::vector<ShardRule>& rules,
          const PlanOptions& options)
      : shards_(&shards), rules_(&rules), options_(options), modules_(shards.size()) {
    for (std::size_t rank = 0; rank < shards.size(); ++rank) {
      for (const auto& [key, value] : module_of(shards[rank]).entries) {
        modules_[rank][key->text] = value;
      }
      if (const Value* names = shards[rank].root->find("buffer_names")) {
        for (const Value* name : names->items) buffers_.insert(name->text);
      }
    }
  }

  ReshardPlan run() && {
    check_world_size();
    for (const auto& [key, value] : module_of(shards_->front()).entries) {
      assign(std::string(key->text), *value);
    }
    refuse_unruled();
    refuse_strays();
    std::map<const void*, const PlannedKey*> split_by_origin;
    for (PlannedKey& planned : plan_.keys) {
      if (planned.rule == nullptr) continue;
      gather(planned);
      if (!planned.rule->split_axis) continue;
      const PlannedKey* earlier =
          split_by_origin.try_emplace(planned.inputs[0]->tensor->origin(), &planned).first->second;
      planned.outputs = earlier != &planned && are_tied(*earlier, planned)
                            ? earlier->outputs
                            : split_anew(planned, static_cast<std::int64_t>(options_.ranks));
    }
    for (const ShardRule& rule : *rules_) {
      if (!matched_.contains(&rule)) plan_.unused_rules.push_back(rule.label);
    }
    return std::move(plan_);
  }

 private:
  using Role = PlannedKey::Role;

  std::string file_of(std::size_t rank) const { return (*shards_)[rank].path.string(); }

  // The only way to notice that the last ranks are missing.
  void check_world_size() const {
    const Value* size = shards_->front().root->find("mp_world_size");
    if (size == nullptr || size->integer <= std::ssize(*shards_)) return;
    throw InputError("the shard of rank {} is missing: {} has an mp_world_size of {}.",
                     shards_->size(), file_of(0), size->integer);
  }

  void assign(const std::string& key, Value& value) {
    PlannedKey planned{
        key, buffers_.contains(key) ? Role::kBuffer : Role::kParameter, nullptr, {&value}};
    if (key.ends_with("_extra_state")) {
      planned.role = Role::kExtraState;
    } else {
      planned.rule = rule_for(key);
    }
    if (options_.exclude_extra && planned.role != Role::kParameter) {
      plan_.left_out.push_back(key);
    } else {
      plan_.keys.push_back(std::move(planned));
    }
  }

  const ShardRule* rule_for(const std::string& key) {
    const ShardRule* found = nullptr;
    for (const ShardRule& rule : *rules_) {
      if (!rule.matches(key)) continue;
      matched_.insert(&rule);
      if (found == nullptr) {
        found = &rule;
      } else if (found->inherited == rule.inherited) {
        throw InputError("'{}' matches two rules, '{}' and '{}'; narrow one of them.", key,
                         found->label, rule.label);
      }
    }
    return found;
  }

  void refuse_unruled() const {
    constexpr std::size_t kShown = 20;
    std::vector<std::string_view> keys;
    for (const PlannedKey& planned : plan_.keys) {
      if (planned.rule == nullptr && planned.role == Role::kParameter) {
        keys.emplace_back(planned.key);
      }
    }
    if (keys.empty()) return;
    const std::string count = counted(std::ssize(keys), "parameter");
    if (keys.size() > kShown) {
      keys.resize(kShown);
      keys.emplace_back("...");
    }
    throw InputError("no rule matches {}; add rules that say how each is split:\n  {}", count,
                     fmt::join(keys, "\n  "));
  }

  void refuse_strays() const {
    for (std::size_t rank = 1; rank < modules_.size(); ++rank) {
      for (const auto& [key, value] : modules_[rank]) {
        if (!modules_[0].contains(key) && !key.ends_with("_extra_state")) {
          refuse_missing(key, rank, 0);
        }
      }
    }
  }

  [[noreturn]] void refuse_missing(std::string_view key, std::size_t holder,
                                   std::size_t lacker) const {
    throw InputError("'{}' is in {} but missing from {}; the shards are not of one model.", key,
                     file_of(holder), file_of(lacker));
  }

  void gather(PlannedKey& planned) {
    planned.inputs.clear();
    for (std::size_t rank = 0; rank < modules_.size(); ++rank) {
      const auto found = modules_[rank].find(planned.key);
      if (found == modules_[rank].end()) refuse_missing(planned.key, 0, rank);
      if (!found->second->is(Value::Kind::kTensor)) {
        throw InputError("{}: '{}' is no dense tensor ({}).", file_of(rank), planned.key,
                         found->second->type_name());
      }
      planned.inputs.push_back(found->second);
      check_tensor(planned, rank);
    }
  }

  void check_tensor(const PlannedKey& planned, std::size_t rank) {
    const ShardRule& rule = *planned.rule;
    const Tensor& tensor = *planned.inputs[rank]->tensor;
    for (const auto axis : {rule.split_axis, rule.hidden_axis}) {
      if (!axis || *axis < tensor.shape().size()) continue;
      throw InputError("{}: '{}' is {}, without the axis {} of the rule '{}'.", file_of(rank),
                       planned.key, describe_tensor(tensor), *axis, rule.label);
    }
    if (rule.hidden_axis) {
      const std::int64_t size = tensor.shape()[*rule.hidden_axis];
      if (!hidden_) hidden_ = {planned.key, size};
      if (size != hidden_->second) {
        throw InputError(
            "unequal hidden sizes: '{}' has {} in {}, but '{}' has {} in {}. Check the rules' "
            "axes, and that the shards are of one model.",
            hidden_->first, hidden_->second, file_of(0), planned.key, size, file_of(rank));
      }
    }
    const Tensor& first = *planned.inputs[0]->tensor;
    if (tensor.shape() != first.shape() || tensor.dtype() != first.dtype()) {
      throw InputError("the shards are uneven: '{}' is {} in {}, but {} in {}.", planned.key,
                       describe_tensor(first), file_of(0), describe_tensor(tensor), file_of(rank));
    }
  }

  const std::vector<Checkpoint>* shards_;
  const std::vector<ShardRule>* rules_;
  PlanOptions options_;
  std::vector<std::map<std::string_view, Value*>> modules_;
  std::set<std::string_view> buffers_;
  std::set<const ShardRule*> matched_;
  std::optional<std::pair<std::string, std::int64_t>> hidden_;  // The first key that has one.
  ReshardPlan plan_;
};

}  // namespace

ReshardPlan plan_reshard(const std::vector<Checkpoint>& shards, const std::vector<ShardRule>& rules,
                         const PlanOptions& options) {
  return Planner(shards, rules, options).run();
}

const Value& module_of(const Checkpoint& shard) {
  const Value* module = shard.root->find("module");
  const auto is_named = [](const Value::Entry& entry) {
    return entry.first->is(Value::Kind::kText);
  };
  if (module == nullptr || module->entries.empty() ||
      !std::ranges::all_of(module->entries, is_named)) {
    throw InputError("{} has no weights under 'module', so it is no tensor-parallel shard.",
                     shard.path.string());
  }
  return *module;
}

}  // namespace rung::weights
