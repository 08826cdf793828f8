#pragma once

#include <vector>

#include "base/json_fwd.h"

namespace rung {

// The sample-weighted mean of each metric in the ranks' `reduce` messages. Ranks without samples of
// a metric are left out of it, whatever value they give; with none left, it is NaN. Throws Error if
// the ranks' fingerprints differ.
Json reduce_metrics(const std::vector<Json>& messages);

}  // namespace rung
