#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/policy/asha.h"

namespace rung {

// What a sweep will cost if no limit, patience, target or failure cuts it short.
struct CostEstimate {
  std::vector<double> trials;  // How many reach each rung.
  double epochs = 0;
};

// ASHA decides on the results so far, so it promotes more than one trial in `reduction_factor`.
// This counts them by running it on made-up curves, whose order changes a little from rung to rung.
CostEstimate estimate_cost(const AshaOptions& policy, std::int64_t trials);

}  // namespace rung
