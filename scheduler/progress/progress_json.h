#pragma once

#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/status.h"

namespace rung {

// What `rung status --json` and the dashboard show, less the best trial, whose checkpoint would
// have to be verified. Released fields never change; see docs/reference/output.md.
Json progress_json(const Catalog& catalog, const SweepSpec& spec, const SweepStatus& status);

}  // namespace rung
