#pragma once

#include <optional>
#include <string>

#include "weights/comparison.h"
#include "weights/prefixes.h"

namespace rung::weights {

struct CheckRequest {
  std::string file;
  // A checkpoint with the keys and shapes wanted.
  std::string like;
  // Where the weights are in `file`.
  std::optional<std::string> key;
};

struct CheckReport {
  struct Remedy {
    PrefixChange change;
    Mismatches remaining;
  };

  std::size_t keys = 0;
  Mismatches mismatches;
  // Empty if no change of prefixes helps.
  std::optional<Remedy> remedy;
};

// Compares keys as they stand, wrappers' prefixes and all. Throws InputError that names the file.
CheckReport check(const CheckRequest& request);

}  // namespace rung::weights
