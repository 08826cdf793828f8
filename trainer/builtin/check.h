#pragma once

#include "base/json.h"

namespace rung {

// `rung-trainer check`: validates trainer sections against their data, without training or
// allocating weights. docs/reference/trainer.md gives the request and the answer.
Json check_trainers(const Json& request);

}  // namespace rung
