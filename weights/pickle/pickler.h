#pragma once

#include <string>
#include <unordered_map>

#include "weights/pickle/value.h"

namespace rung::weights {

// What to write in a value's place.
using Substitutes = std::unordered_map<const Value*, const Value*>;

// A protocol 2 pickle, in only those instructions that torch.load(weights_only=True) knows. Shared
// values stay shared. Every tensor and storage needs a substitute. Throws InputError if values are
// nested past the limit.
std::string pickle(const Value& root, const Substitutes& substitutes = {});

}  // namespace rung::weights
