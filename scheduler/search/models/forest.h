#pragma once

#include <vector>

#include "base/random.h"
#include "scheduler/search/models/evidence.h"

namespace rung {

// What a forest of extremely randomised trees (Geurts et al., 2006) believes of each row: the mean
// and the deviation of its trees. It copes with cliffs and idle parameters, but cannot refine.
// There must be some evidence.
std::vector<Belief> ask_forest(const Evidence& evidence, const std::vector<Row>& rows,
                               Random& random);

}  // namespace rung
