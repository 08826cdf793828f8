#pragma once

#include "scheduler/spec/sweep_spec.h"

namespace rung {

// Copies the user's code into the sweep's scratch folder, so that every trial of this run trains it
// as it is now. That is what the command names and imports, and then the sources and settings in
// and below `workdir`, nearest first and within limits.
void freeze_code(const SweepFolder& folder, const SweepSpec& spec, const Path& workdir);

}  // namespace rung
