#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json_fwd.h"

namespace rung {

class Space;
struct Parameter;

// How a child's configuration comes to differ from its parent's.
struct Mutation {
  std::vector<std::string> names;  // Parameters, or mappings of them.
  double resample = 0;             // The chance that a value is drawn afresh.
  std::vector<double> factors;     // Otherwise it is multiplied by one of these, or moves one step.

  bool covers(const Parameter& parameter) const;
  // The result lies in the space, and differs from `parent` if a few hundred tries can see to that.
  Json apply(const Space& space, const Json& parent, std::uint64_t seed) const;
};

}  // namespace rung
