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
  std::unordered_map<std::string_view, const Value*> unmatched;
  for (const auto& [key, value] : weights.entries) unmatched[key] = value;
  for (const auto& [key, wanted] : reference.entries) {
    const auto match = unmatched.extract(key);
    if (match.empty()) {
      found.missing.push_back(key);
      continue;
    }
    const auto shape = shape_of(*match.mapped());
    const auto expected = shape_of(*wanted);
    if (shape && expected && shape != expected && !is_opaque_key(key)) {
      found.misshapen.push_back({key, *shape, *expected});
    }
  }
  for (const auto& [key, value] : weights.entries) {
    if (unmatched.contains(key)) found.unexpected.push_back(key);
  }
  return found;
}

}  // namespace rung::weights
