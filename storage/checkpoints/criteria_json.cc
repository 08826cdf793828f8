#include "storage/checkpoints/criteria_json.h"

#include "base/json.h"

namespace rung {

Json criteria_to_json(const Criteria& criteria) {
  Json modes;
  for (const auto& [metric, mode] : criteria.indexed())
    modes[metric] = mode == Mode::kMax ? "max" : "min";
  Json bounds = Json::array();
  for (const auto& [metric, relation, bound] : criteria.constraints)
    bounds.push_back(Json::array({metric, relation, bound}));
  const Json rules = {{"objectives", criteria.objectives.size()},
                      {"constraints", bounds},
                      {"by_last", criteria.by_last},
                      {"breeds", criteria.breeds},
                      {"repeats", criteria.repeats.value_or(0)}};
  return {{"objectives", modes}, {"rules", to_text(rules)}};
}

Criteria criteria_from_json(const Json& json) {
  const Json rules = parse_json(json.at("rules").get<std::string>(), "the sweep's criteria");
  Criteria criteria{.by_last = rules.at("by_last"), .breeds = rules.at("breeds")};
  for (const auto& [metric, mode] : json.at("objectives").items()) {
    const bool is_objective =
        criteria.objectives.size() < rules.at("objectives").get<std::size_t>();
    (is_objective ? criteria.objectives : criteria.tracked)
        .push_back({metric, mode == "max" ? Mode::kMax : Mode::kMin});
  }
  for (const Json& entry : rules.at("constraints"))
    criteria.constraints.push_back({entry.at(0), entry.at(1), entry.at(2)});
  if (const int repeats = rules.at("repeats"); repeats > 0) criteria.repeats = repeats;
  return criteria;
}

}  // namespace rung
