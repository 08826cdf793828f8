#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rung {

using Metrics = std::map<std::string, double>;

enum class Mode { kMin, kMax };

// A metric, and which way is better.
struct SweepObjective {
  std::string metric;
  Mode mode = Mode::kMin;

  bool operator==(const SweepObjective&) const = default;
};

// Whether `left` stands to `right` in a relation: one of = == != < <= > >=.
bool numbers_relate(double left, std::string_view relation, double right);

// A bound that a result must meet, such as latency_ms <= 5.
struct Constraint {
  std::string metric;
  std::string relation;
  double bound = 0;

  // 0 if it is met. Otherwise how far off the metric is, relative to the bound; always finite.
  double excess(const Metrics& metrics) const;
  std::string text() const;
};

inline constexpr int kMostRepeats = 1000;

// All that a sweep says about which results are better.
struct Criteria {
  // The sweep's metric first, then any that it is traded off against.
  std::vector<SweepObjective> objectives;
  std::vector<SweepObjective> tracked;  // Other metrics whose best epochs are kept.
  std::vector<Constraint> constraints;
  bool by_last = false;        // A trial's result is its last epoch, not its best.
  std::optional<int> repeats;  // A configuration's result is the mean of so many trials'.
  bool breeds = false;         // A result may rest on the epochs of a trial's ancestors.

  // Objectives and tracked metrics: those for which each trial's best epoch is on record.
  std::vector<SweepObjective> indexed() const;
  // The metrics that a Score is made of.
  std::vector<std::string> scored_metrics() const;
  // Whether a result counts in full only once its trial has run to its end.
  bool waits_for_end() const { return by_last || repeats; }
  // Whether the best result is simply the best value of the metric in any epoch.
  bool is_plain() const { return !waits_for_end() && constraints.empty(); }
};

}  // namespace rung
