#pragma once

#include "base/json.h"

namespace rung {

// The work of `rung predict`, once it has chosen the members.
//
// The request is {ensemble: an EnsembleManifest, input, out, members, device, and perhaps targets}.
// The reply is {rows, scores: as Scores gives them}. A failure, or SIGINT or SIGTERM, throws and
// leaves no output.
Json predict_file(const Json& request);

}  // namespace rung
