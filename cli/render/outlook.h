#pragma once

#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/status.h"

// How far a sweep has to go, in words. Not yet safe for a terminal.

namespace rung::cli {

// Before it runs.
std::string cost_text(const SweepSpec& spec);
std::string status_text(const Catalog& catalog, const SweepFolder& folder,
                        const SweepStatus& status);

}  // namespace rung::cli
