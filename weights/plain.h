#pragma once

#include <set>
#include <string_view>

#include "weights/pickle/value.h"

namespace rung::weights {

struct PlainCopy {
  Value* value;
  // The classes and functions that had to be replaced.
  std::set<std::string_view> replaced;
};

// A copy, within `graph`, that torch.load(weights_only=True) accepts and puts on the CPU. Modules
// become state dicts, NumPy arrays tensors, paths and functions strings, enums their values, and
// other objects dicts of their attributes. Throws InputError for a tensor of a wrapper class.
PlainCopy make_plain(Value& value, Graph& graph);

}  // namespace rung::weights
