#pragma once

#include "base/json_fwd.h"
#include "storage/checkpoints/criteria.h"

namespace rung {

// Criteria as the catalog stores them and as workers are sent them: `objectives`, which gives "min"
// or "max" for each indexed metric, and `rules`, which is all the rest as JSON text.
Json criteria_to_json(const Criteria& criteria);
Criteria criteria_from_json(const Json& json);

}  // namespace rung
