#pragma once

#include "scheduler/spec/sweep_spec.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// If the folder holds a Python function, has the sweep's command load it once, so that an
// environment that has changed costs no trials. Returns its warnings, or throws InputError.
std::vector<std::string> check_function(const SweepFolder& folder, const SweepSpec& spec,
                                        const Path& workdir);

}  // namespace rung
