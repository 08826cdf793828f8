#pragma once

#include <map>
#include <set>

#include "scheduler/search/space.h"

namespace rung {

// A declared space, with the parameters that trials ask for as they run, so that any searcher can
// search them. It learns which there are, and which earlier values lead to each.
//
// A searcher suggests all of a trial's values before the trial asks. Those are its *plan*: by name,
// a position from 0 to 1 in whichever range is then asked for, or one value in a list. After that
// value may come the distribution for which it stands even if it lies outside. Where a name's range
// depends on other values, the searcher sees positions in place of the values.
class GrowingSpace {
 public:
  explicit GrowingSpace(const Space& declared);

  const Space& space() const { return space_; }
  bool declares(const std::string& name) const { return declared_names_.contains(name); }

  struct Example {
    Json config;
    Json distributions;  // Of what it asked for, in that order.
  };
  // Returns whether `space` has changed. `is_whole` says that the trial had the time to ask for all
  // that it needs. An example takes the place of any with the same `key`.
  bool learn(std::int64_t key, const Example& example, bool is_whole);

  // The configuration as one of `space`. The `plan` stands in for what it has not asked for.
  Json view(const Example& example, const Json& plan = Json::object()) const;
  // Takes the values that are not declared out of a configuration of `space`, as a plan.
  Json take_plan(Json& config) const;

 private:
  struct Axis {
    std::vector<Json> distributions;  // The different ones, the latest last.
    bool is_relative = false;
    bool is_erratic = false;  // No gates tell which trials have it.
  };

  static bool widen(Axis& axis, const Json& distribution);
  bool contradicts_gates(const Example& example) const;
  void rebuild();

  Space declared_;
  std::set<std::string> declared_names_;
  std::vector<std::string> names_;  // In the order first asked for.
  std::map<std::string, Axis> axes_;
  std::map<std::int64_t, Example> examples_;  // The whole ones.
  Space space_;
};

// Reads what a trial asks for: a range, or a choice among values that are no mappings. Throws
// FieldError.
Parameter parse_asked(const std::string& name, const Json& distribution);

// The value of that parameter that follows the plan, or else the one drawn by `seed`.
Json planned_value(const Parameter& parameter, const Json& plan, std::uint64_t seed);

}  // namespace rung
