#pragma once

#include "base/json.h"

namespace rung {

// `rung-trainer check`: validates trainer sections against their data, without training or
// allocating weights. Each of these is one JSON object:
//
//   request     trainers (sections with their $names filled in), seed, ranks, gpus (a number or
//               "auto"), max_epochs, init_weights (a path or null), preprocessing (an earlier
//               sweep's, or null)
//   refusal     error: {probe, pointer, message, of_column}, which are the section's index, a JSON
//               pointer into it, the fault, and whether `columns` can mend it
//   acceptance  preprocessing, data_files, metrics, summary, notes, and for a table columns:
//               {name, use, detail} for each
Json check_trainers(const Json& request);

}  // namespace rung
