#include "scheduler/simulation/curves.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/dotted_names.h"
#include "base/lists.h"
#include "base/random.h"

namespace rung {
namespace {

// The range that the space gives to `name`; for a choice or a constant, that of the recorded
// values.
Parameter scale_of(const std::string& name, const Space& space,
                   const std::vector<double>& numbers) {
  for (const Parameter& parameter : space.parameters()) {
    const bool is_range = parameter.kind != Parameter::Kind::kChoice;
    if (parameter.name == name && is_range && parameter.low < parameter.high) return parameter;
  }
  if (numbers.empty()) return {};
  const auto [low, high] = std::ranges::minmax(numbers);
  return {.low = low, .high = high};
}

}  // namespace

std::vector<std::string> setting_names(const Space& space) {
  std::set<std::string> names;
  for (const Json& probe : space.probes()) {
    visit_dotted(probe, [&](const std::string& name, const Json& value, bool /*is_leaf*/) {
      if (!value.is_object()) names.insert(name);
    });
  }
  return {names.begin(), names.end()};
}

CurveFinder::Coordinate CurveFinder::Axis::place(const Json& settings) const {
  const Json* value = find_dotted(settings, name);
  if (value == nullptr) return {};
  if (value->is_number()) {
    // A recorded 0 has no place on a logarithmic scale, but is nearer its low end than its high.
    const double position = scale.position(value->get<double>());
    return {Coordinate::kNumber, std::isfinite(position) ? position : -1};
  }
  const auto known = labels.find(to_text(*value));
  return {known == labels.end() ? Coordinate::kNeverRecorded : known->second};
}

CurveFinder::CurveFinder(const Space& space, const Recording& recording)
    : space_(space), recording_(recording) {
  for (const std::string& name : setting_names(space)) {
    Axis axis{.name = name};
    std::vector<double> numbers;
    for (const Curve& curve : recording.curves) {
      const Json* value = find_dotted(curve.settings, name);
      if (value == nullptr) continue;
      if (value->is_number()) {
        numbers.push_back(value->get<double>());
      } else {
        axis.labels.emplace(to_text(*value), static_cast<int>(axis.labels.size()) + 1);
      }
    }
    if (numbers.empty() && axis.labels.empty()) continue;
    axis.scale = scale_of(name, space, numbers);
    axes_.push_back(std::move(axis));
  }
  for (const Curve& curve : recording.curves) {
    for (const Axis& axis : axes_) coordinates_.push_back(axis.place(curve.settings));
  }
}

const Curve& CurveFinder::find(const Json& config, TrialId trial, std::uint64_t seed) const {
  const auto wanted = transformed(axes_, [&](const Axis& axis) { return axis.place(config); });

  std::vector<const Curve*> nearest;
  double least = std::numeric_limits<double>::infinity();
  auto recorded = coordinates_.begin();
  for (const Curve& curve : recording_.curves) {
    double distance = 0;
    for (const Coordinate& here : wanted) {
      const Coordinate& there = *recorded++;
      const double gap = here.label == there.label ? here.position - there.position : 1;
      distance += gap * gap;
    }
    if (distance > least) continue;
    if (distance < least) nearest.clear();
    least = distance;
    nearest.push_back(&curve);
  }
  const auto own = std::ranges::find(nearest, std::optional(trial), &Curve::trial);
  return own != nearest.end() ? **own : *nearest[Random(seed).below(nearest.size())];
}

std::vector<std::string> CurveFinder::unrecorded_parameters() const {
  std::set<std::string> names;
  for (const Parameter& parameter : space_.parameters()) {
    const bool recorded = std::ranges::any_of(axes_, [&](const Axis& axis) {
      return axis.name == parameter.name || axis.name.starts_with(parameter.name + '.');
    });
    if (!recorded) names.insert(parameter.name);
  }
  return {names.begin(), names.end()};
}

}  // namespace rung
