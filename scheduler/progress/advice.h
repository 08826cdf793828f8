#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/spec/sweep_spec.h"

namespace rung {

// What a sweep's results say of its own settings. docs/guides/steering.md has the rules, and how
// often they speak needlessly.
struct Advice {
  // The good trials crowd one end of a range.
  struct Widening {
    std::string parameter;
    bool is_upper = false;
    double end = 0;
    std::string assignment;  // For --set.
  };

  // The best trials were still improving when they ended.
  struct LongerTraining {
    TrialId trial = 0;
    int epochs = 0;  // Those that it had.
  };

  std::vector<Widening> ranges;
  std::optional<LongerTraining> longer;
};

Advice advise(const Catalog& catalog, const SweepSpec& spec);

// [{kind: "range", parameter, end, set}, {kind: "epochs", trial, epochs}].
Json to_json(const Advice& advice);

}  // namespace rung
