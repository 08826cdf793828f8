#include "storage/checkpoints/criteria_json.h"

#include "base/json.h"

namespace rung {

Json criteria_to_json(const Criteria& criteria) {
  Json modes;
  for (const auto& [metric, mode] : criteria.indexed())
    modes[metric] = mode == Mode::kMax ? "max" : "min";
  return {{"objectives", modes}, {"rules", criteria.rules_text()}};
}

Criteria criteria_from_json(const Json& json) {
  std::vector<SweepObjective> indexed;
  for (const auto& [metric, mode] : json.at("objectives").items())
    indexed.push_back({metric, mode == "max" ? Mode::kMax : Mode::kMin});
  return Criteria::restore(indexed, json.at("rules").get<std::string>());
}

}  // namespace rung
