#pragma once

#include "base/json.h"

namespace rung {

// A preprocessing.json of any version, as this version would have written it. What is malformed is
// left for the reader to refuse.
Json migrated_preprocessing(Json file);

}  // namespace rung
