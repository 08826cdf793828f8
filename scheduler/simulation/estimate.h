#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/policy/policy.h"

namespace rung {

// What a sweep will cost if no limit, patience, target or failure cuts it short.
struct CostEstimate {
  std::vector<double> trials;  // How many reach each milestone.
  double epochs = 0;
};

// A policy decides on the results so far, so it passes more trials than its settings suggest. This
// counts them by running it on made-up curves, whose order changes a little along the way.
CostEstimate estimate_cost(const std::shared_ptr<const PolicyPlan>& plan, std::int64_t trials);

}  // namespace rung
