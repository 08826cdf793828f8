#pragma once

#include "base/files.h"

namespace rung {

// The path of rung-trainer. The wheel has none, but builds one against the PyTorch of the `python3`
// on the PATH, and keeps it; so the first call on a host may take a minute, of which the user is
// told. Throws Error, naming what to install. Thread-safe.
const Path& trainer_program();

}  // namespace rung
