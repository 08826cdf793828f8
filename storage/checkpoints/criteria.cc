#include "storage/checkpoints/criteria.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/lists.h"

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
  std::vector<std::string> names = transformed(objectives, &SweepObjective::metric);
  for (const Constraint& constraint : constraints) {
    if (std::ranges::count(names, constraint.metric) == 0) names.push_back(constraint.metric);
  }
  return names;
}

}  // namespace rung
