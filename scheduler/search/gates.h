#pragma once

#include <optional>
#include <vector>

#include "scheduler/search/space.h"

namespace rung {

// A few gates on earlier parameters that admit just those `points` that have a value for this one,
// as `depth > 2` does for a third layer's width. Nothing if there are none such.
std::optional<std::vector<Parameter::Gate>> find_gates(const Space& space, std::size_t parameter,
                                                       const std::vector<Point>& points);

}  // namespace rung
