#pragma once

#include "base/json.h"

namespace rung {

// The work of `rung predict`, once it has chosen the members.
//
// The request is {ensemble: an EnsembleManifest, members, device, ids}, perhaps with `out`, and
// with either `input` and perhaps `targets`, `encoding` and `date_order`, or test: {data, seed,
// folder} for a sweep's test rows. The reply is {rows, scores: as Scores gives them, notes}. A
// failure, or SIGINT or SIGTERM, throws and leaves no output.
Json predict_file(const Json& request);

}  // namespace rung
