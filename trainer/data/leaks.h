#pragma once

#include <span>

#include "trainer/data/preprocessing.h"

namespace rung {

// Whether one column alone all but decides the target, as one does that was derived from it or
// recorded after it. `values` are raw, and `targets` has one for each.
bool gives_target_away(ColumnEncoding::Kind kind, std::span<const double> values, Task task,
                       std::span<const float> targets);

}  // namespace rung
