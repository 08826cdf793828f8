#pragma once

#include <span>

#include "data/datasets/preprocessing.h"

namespace rung {

// Whether a column says just what the target does: its labels under other names, or its numbers in
// another unit. `values` are raw, and `targets` has one for each.
bool repeats_target(ColumnEncoding::Kind kind, std::span<const double> values, Task task,
                    std::span<const float> targets);

// Whether one column alone all but decides the target, as one does that was derived from it or
// recorded after it. An honest column may do so too.
bool gives_target_away(ColumnEncoding::Kind kind, std::span<const double> values, Task task,
                       std::span<const float> targets);

}  // namespace rung
