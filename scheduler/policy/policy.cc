#include "scheduler/policy/policy.h"

#include <algorithm>
#include <map>

#include "base/field.h"
#include "base/lists.h"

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
constexpr int kMostEvenMilestones = 10'000;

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
  const auto types = transformed(parsers, [](const auto& parser) { return parser.first; });
  const auto type = section.find("type");
  bounds.max_epochs = section.integer_or("max_epochs", bounds.max_epochs, 1, kMostEpochs);
  return parsers.at(type ? type->one_of(types) : "asha")(section, bounds);
}

void allow_policy_keys(const Field& section, std::vector<std::string_view> keys) {
  keys.insert(keys.begin(), {"type", "min_epochs", "max_epochs"});
  keys.insert(keys.end(), {"patience", "target"});
  section.allow_keys(keys);
}

int parse_min_epochs(const Field& section, int max_epochs) {
  const int epochs = section.integer_or("min_epochs", 1, 1, kMostEpochs);
  if (epochs > max_epochs)
    section.at("min_epochs").expected(fmt::format("at most max_epochs, which is {}", max_epochs));
  return epochs;
}

std::vector<int> evenly_spaced_milestones(const Field& section, int first, int every,
                                          int max_epochs, std::string_view name) {
  if ((max_epochs - first) / every > kMostEvenMilestones) {
    section.fail(fmt::format("that makes over {} {}s; raise `every`, or lower max_epochs.",
                             kMostEvenMilestones, name));
  }
  std::vector<int> milestones;
  for (int epoch = first; epoch < max_epochs; epoch += every) milestones.push_back(epoch);
  milestones.push_back(max_epochs);
  return milestones;
}

}  // namespace rung
