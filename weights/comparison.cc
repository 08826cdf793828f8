#include "weights/comparison.h"

#include <unordered_map>

#include "weights/formats/rebuild.h"

namespace rung::weights {

std::string Mismatches::summary() const {
  return fmt::format("{} missing, {} unexpected and {} misshapen", missing.size(),
                     unexpected.size(), misshapen.size());
}

Mismatches compare(const Weights& weights, const Weights& reference) {
  Mismatches found;
  StepBudget budget;
  std::unordered_map<std::string_view, Value*> unmatched;
  for (const auto& [key, value] : weights.entries) unmatched[key] = value;
  for (const auto& [key, wanted] : reference.entries) {
    const auto match = unmatched.extract(key);
    if (match.empty()) {
      found.missing.push_back(key);
      continue;
    }
    const auto shape = shape_of(unpacked_weight({key, match.mapped()}, budget));
    const auto expected = shape_of(unpacked_weight({key, wanted}, budget));
    if (shape && expected && shape != expected && !key.ends_with("_extra_state")) {
      found.misshapen.push_back({key, *shape, *expected});
    }
  }
  for (const auto& [key, value] : weights.entries) {
    if (unmatched.contains(key)) found.unexpected.push_back(key);
  }
  return found;
}

}  // namespace rung::weights
