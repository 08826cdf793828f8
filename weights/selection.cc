#include "weights/selection.h"

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_set>

#include "base/text.h"
#include "weights/quantized.h"

namespace rung::weights {
namespace {

// Best first.
enum class Likelihood { kNamedAsWeights, kPlausible, kIncidental };

bool is_index(std::string_view name) { return name.find_first_not_of("0123456789") == name.npos; }

bool is_weights_name(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"state_dict", "model", "module", "model_state_dict", "models_state_dict", "model_state"});
  return std::ranges::count(kNames, name) > 0;
}

bool is_training_state_name(std::string_view name) {
  static constexpr auto kStarts = std::to_array<std::string_view>(
      {"optim", "lr_sched", "scheduler", "scaler", "callbacks", "loops", "rng", "random_state"});
  return std::ranges::any_of(kStarts, [&](std::string_view start) {
    return name.starts_with(start) || name.find(fmt::format("_{}", start)) != name.npos;
  });
}

struct Visit {
  Candidate at;
  int depth = 0;
  bool under_weights_name = false;
  bool under_other_name = false;

  Visit into(const Weights::Entry& child) const {
    const bool known = is_weights_name(child.key);
    return {{dotted(depth == 0 ? "" : at.place, child.key), child.value},
            depth + 1,
            under_weights_name || known,
            under_other_name || !(known || is_index(child.key))};
  }

  Likelihood by_name() const {
    return under_weights_name && !under_other_name ? Likelihood::kNamedAsWeights
                                                   : Likelihood::kPlausible;
  }
};

// Empty if the container holds no tensor of its own.
std::optional<Likelihood> judge(const Visit& visit, const std::vector<Weights::Entry>& children) {
  bool any = false;
  bool all = true;
  bool substantial = false;  // As a loss or a generator's state beside the weights is not.
  for (const auto& [name, child] : children) {
    const bool tensor = is_any_tensor(*child) || is_packed(name, *child);
    any |= tensor;
    all &= tensor || is_opaque_key(name);
    substantial |= tensor && !is_training_state_name(name) &&
                   (child->tensor == nullptr || child->tensor->element_count() > 1);
  }
  if (!any) return std::nullopt;
  if (visit.at.value->is_sequence() && !visit.under_weights_name) return Likelihood::kIncidental;
  return substantial || (all && !visit.under_other_name) ? visit.by_name()
                                                         : Likelihood::kIncidental;
}

Value* value_at(Value& value, std::string_view place, StepBudget& budget, int depth) {
  check_nesting(depth);
  // Keys may themselves hold dots, so each that fits is tried.
  for (const auto& [name, child] : children_of(value, budget)) {
    if (place == name) return child;
    if (!place.starts_with(name + '.')) continue;
    if (Value* found = value_at(*child, place.substr(name.size() + 1), budget, depth + 1)) {
      return found;
    }
  }
  return nullptr;
}

std::string listing(const std::vector<Candidate>& candidates) {
  constexpr std::size_t kShown = 20;
  std::string text;
  StepBudget budget;
  for (std::size_t i = 0; i < std::min(candidates.size(), kShown); ++i) {
    const Weights weights = flatten(*candidates[i].value, budget);
    text += fmt::format("\n  --key {}  ({}, {})", shell_quoted(candidates[i].place),
                        counted(std::ssize(weights.entries), "tensor"),
                        counted(weights.parameter_count(), "parameter"));
  }
  if (candidates.size() > kShown) {
    text += fmt::format("\n  and {} more", candidates.size() - kShown);
  }
  return text;
}

}  // namespace

Survey survey_weights(const Checkpoint& checkpoint) {
  Value& root = *checkpoint.root;
  const Candidate top{std::string(kTopLevel), &root};
  if (is_any_tensor(root) || (root.is_dict() && root.entries.empty())) return {{top}, true};

  std::array<std::vector<Candidate>, 3> by_likelihood;
  StepBudget budget;
  std::unordered_set<const Value*> seen{&root};
  // Breadth first, so that a shared value is found under its shortest path.
  for (std::deque<Visit> pending{{top}}; !pending.empty(); pending.pop_front()) {
    const Visit& visit = pending.front();
    check_nesting(visit.depth);
    Value& value = *visit.at.value;
    const std::vector<Weights::Entry> children = children_of(value, budget);
    if (is_optimizer_state(value)) continue;
    if (is_module(value)) {
      if (visit.depth == 0 || !flatten(value, budget).entries.empty()) {
        by_likelihood[static_cast<int>(visit.by_name())].push_back(visit.at);
      }
      continue;
    }
    if (const auto likelihood = judge(visit, children)) {
      by_likelihood[static_cast<int>(*likelihood)].push_back(visit.at);
    }
    for (const Weights::Entry& child : children) {
      const Value& inner = *child.value;
      const bool has_children =
          !inner.entries.empty() || !inner.items.empty() || inner.state != nullptr;
      if (!has_children || is_opaque_key(child.key) || is_training_state_name(child.key)) continue;
      if (seen.insert(&inner).second) pending.push_back(visit.into(child));
      budget.spend(visit.at.place.size() / sizeof(Value*));
    }
  }

  Survey survey;
  for (const std::vector<Candidate>& equals : by_likelihood) {
    if (survey.candidates.empty()) survey.is_clear = equals.size() == 1;
    survey.candidates.insert(survey.candidates.end(), equals.begin(), equals.end());
  }
  return survey;
}

Candidate choose_weights(const Checkpoint& checkpoint, const Survey& survey,
                         const std::optional<std::string>& place) {
  if (place) {
    StepBudget budget;
    Value* value =
        *place == kTopLevel ? checkpoint.root : value_at(*checkpoint.root, *place, budget, 0);
    if (value != nullptr && !flatten(*value, budget).entries.empty()) return {*place, value};
    throw InputError("it has no tensors under '{}'.{}{}", *place,
                     survey.candidates.empty() ? "" : " Use one of:", listing(survey.candidates));
  }
  if (survey.is_clear) return survey.candidates.front();
  if (survey.candidates.empty()) {
    throw InputError(
        "it holds no model's weights. `rung weights inspect` shows what it does hold, and `rung "
        "weights convert --keep-all` converts that.");
  }
  throw InputError("it holds several sets of weights; choose one:{}", listing(survey.candidates));
}

Weights weights_of(const Checkpoint& checkpoint, const std::optional<std::string>& place) {
  return naming_file(checkpoint.path, [&] {
    StepBudget budget;
    Weights weights =
        flatten(*choose_weights(checkpoint, survey_weights(checkpoint), place).value, budget);
    weights.require_state_dict();
    return weights;
  });
}

Weights reference_weights(const Checkpoint& checkpoint) {
  const Survey survey = naming_file(checkpoint.path, [&] { return survey_weights(checkpoint); });
  if (!survey.is_clear && !survey.candidates.empty()) {
    throw InputError(
        "{} holds several sets of weights; make a reference of one with `rung weights convert "
        "--key`.",
        checkpoint.path.string());
  }
  return weights_of(checkpoint, std::nullopt);
}

}  // namespace rung::weights
