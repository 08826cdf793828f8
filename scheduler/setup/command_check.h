#pragma once

#include "scheduler/spec/sweep_spec.h"

namespace rung {

// Throws FieldError, at `field`, if the program or the Python file that it is to run is missing.
void check_command(const Field& field, const SweepSpec& spec, const Path& workdir);

// How many of the files and Python modules that the command may name are in `folder`.
std::ptrdiff_t paths_found(const SweepSpec& spec, const Path& folder);

}  // namespace rung
