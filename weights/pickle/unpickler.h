#pragma once

#include "weights/bytes.h"
#include "weights/pickle/value.h"

namespace rung::weights {

// Reads one pickle into `graph`, and leaves `in` just past it. Nothing is imported or called:
// a global is only a name, and a call only a record of one. Strings point into the input, which
// must last as long as the graph. Throws InputError if the pickle is malformed or past a limit.
Value* unpickle(ByteReader& in, Graph& graph);

}  // namespace rung::weights
