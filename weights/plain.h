#pragma once

#include <set>
#include <string_view>

#include "weights/pickle/value.h"

namespace rung::weights {

struct PlainCopy {
  Value* value;
  // The classes and functions that had to be replaced.
  std::set<std::string_view> replaced;
  // Whether it has a torch.ScriptObject, which torch.load must be told to allow.
  bool has_script_objects = false;
};

// A copy, within `graph`, that torch.load(weights_only=True) accepts and puts on the CPU. Modules
// become state dicts, NumPy arrays tensors, paths and functions strings, enums their values, and
// other objects dicts of their attributes. Packed quantized weights stay, as nothing else can stand
// for them. Throws InputError for a tensor of a wrapper class or a whole quantized module.
PlainCopy make_plain(Value& value, Graph& graph);

}  // namespace rung::weights
