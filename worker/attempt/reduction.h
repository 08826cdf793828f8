#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.h"

namespace rung {

// The sample-weighted mean of each metric in the ranks' `reduce` messages. Ranks without samples of
// a metric are left out of it, whatever value they give; with none left, it is NaN. Throws Error if
// that is the metric `ranked_by`, or if the ranks' fingerprints differ.
Json reduce_metrics(const std::vector<Json>& messages, const std::string& ranked_by);

}  // namespace rung
