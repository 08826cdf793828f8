#pragma once

#include <string>
#include <vector>

#include "weights/weights.h"

namespace rung::weights {

// What load_state_dict(strict=True) would object to.
struct Mismatches {
  struct Misshapen {
    std::string key;
    Shape found;
    Shape expected;
  };

  std::vector<std::string> missing;
  std::vector<std::string> unexpected;
  std::vector<Misshapen> misshapen;

  bool empty() const { return missing.empty() && unexpected.empty() && misshapen.empty(); }
  // "2 missing, 0 unexpected and 1 misshapen".
  std::string summary() const;
};

Mismatches compare(const Weights& weights, const Weights& reference);

}  // namespace rung::weights
