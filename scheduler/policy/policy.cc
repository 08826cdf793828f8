#include "scheduler/policy/policy.h"

#include <algorithm>
#include <map>

#include "base/field.h"

// Every `type` of scheduler. A line here calls for a function plan_TYPE in some file of this
// folder.
// clang-format off
#define RUNG_POLICIES(POLICY) \
  POLICY(asha)                \
  POLICY(auto)                \
  POLICY(median)              \
  POLICY(none)                \
  POLICY(pbt)
// clang-format on

namespace rung {

using PlanParser = std::shared_ptr<const PolicyPlan>(const Field& section,
                                                     const PolicyBounds& bounds);
#define RUNG_DECLARE_POLICY(type) PlanParser plan_##type;
RUNG_POLICIES(RUNG_DECLARE_POLICY)

namespace {

constexpr std::size_t kMostMilestonesShown = 12;

}  // namespace

int PolicyPlan::milestone_after(int epoch) const {
  return *std::ranges::upper_bound(milestones_, epoch);
}

std::vector<int> PolicyPlan::milestones_to_show() const {
  if (milestones_.size() <= kMostMilestonesShown) return milestones_;
  std::vector<int> shown;
  for (const int epoch : milestones_) {
    if (shown.empty() || epoch >= 2 * shown.back() || epoch == milestones_.back()) {
      shown.push_back(epoch);
    }
  }
  return shown;
}

std::shared_ptr<const PolicyPlan> parse_policy(const Field& section, PolicyBounds bounds) {
#define RUNG_LIST_POLICY(type) {#type, &plan_##type},
  const std::map<std::string_view, PlanParser*> parsers = {RUNG_POLICIES(RUNG_LIST_POLICY)};
  std::vector<std::string_view> types;
  types.reserve(parsers.size());
  for (const auto& [type, parser] : parsers) types.push_back(type);
  const auto type = section.find("type"), most = section.find("max_epochs");
  if (most) bounds.max_epochs = static_cast<int>(most->integer(1, kMostEpochs));
  return parsers.at(type ? type->one_of(types) : "asha")(section, bounds);
}

void allow_policy_keys(const Field& section, std::vector<std::string_view> keys) {
  keys.insert(keys.begin(), {"type", "min_epochs", "max_epochs"});
  keys.insert(keys.end(), {"patience", "target"});
  section.allow_keys(keys);
}

int parse_min_epochs(const Field& section, int max_epochs) {
  const auto field = section.find("min_epochs");
  if (!field) return 1;
  const auto epochs = static_cast<int>(field->integer(1, kMostEpochs));
  if (epochs > max_epochs)
    field->expected(fmt::format("at most max_epochs, which is {}", max_epochs));
  return epochs;
}

}  // namespace rung
