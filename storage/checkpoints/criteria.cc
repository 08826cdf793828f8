#include "storage/checkpoints/criteria.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"

namespace rung {

bool numbers_relate(double left, std::string_view relation, double right) {
  const bool same = left == right || (std::isnan(left) && std::isnan(right));
  if (relation == "!=") return !same;
  return (same && relation.ends_with('=')) || (relation[0] == '<' && left < right) ||
         (relation[0] == '>' && left > right);
}

double Constraint::excess(const Metrics& metrics) const {
  constexpr double kLeast = 1e-12, kMost = 1e12;
  const auto found = metrics.find(metric);
  if (found == metrics.end() || std::isnan(found->second)) return kMost;
  if (numbers_relate(found->second, relation, bound)) return 0;
  const double gap = std::abs(found->second - bound) / (bound == 0 ? 1 : std::abs(bound));
  return std::clamp(gap, kLeast, kMost);
}

std::string Constraint::text() const { return fmt::format("{} {} {}", metric, relation, bound); }

std::vector<SweepObjective> Criteria::indexed() const {
  std::vector<SweepObjective> all = objectives;
  all.insert(all.end(), tracked.begin(), tracked.end());
  return all;
}

std::vector<std::string> Criteria::scored_metrics() const {
  std::vector<std::string> names;
  names.reserve(objectives.size() + constraints.size());
  for (const SweepObjective& objective : objectives) names.push_back(objective.metric);
  for (const Constraint& constraint : constraints) {
    if (std::ranges::count(names, constraint.metric) == 0) names.push_back(constraint.metric);
  }
  return names;
}

std::string Criteria::rules_text() const {
  Json bounds = Json::array();
  for (const auto& [metric, relation, bound] : constraints) {
    bounds.push_back(Json::array({metric, relation, bound}));
  }
  return to_text({{"objectives", objectives.size()},
                  {"constraints", std::move(bounds)},
                  {"by_last", by_last},
                  {"breeds", breeds},
                  {"repeats", repeats.value_or(0)}});
}

Criteria Criteria::restore(const std::vector<SweepObjective>& indexed, std::string_view rules) {
  const Json json = rules.empty() ? Json::object() : parse_json(rules, "the sweep's criteria");
  const auto end =
      indexed.begin() + std::min<std::ptrdiff_t>(json.value("objectives", 1U), std::ssize(indexed));
  Criteria criteria{.objectives = {indexed.begin(), end},
                    .tracked = {end, indexed.end()},
                    .by_last = json.value("by_last", false),
                    .breeds = json.value("breeds", false)};
  for (const Json& entry : json.value("constraints", Json::array())) {
    criteria.constraints.push_back({entry.at(0), entry.at(1), entry.at(2)});
  }
  if (const int repeats = json.value("repeats", 0); repeats > 0) criteria.repeats = repeats;
  return criteria;
}

}  // namespace rung
