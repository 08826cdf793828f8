#pragma once

#include <variant>

#include "storage/checkpoints/layout.h"

// What a user can ask of a sweep. A controller that has been asked nothing launches nothing.

namespace rung {

// Has the policy and the searcher go on, as far as the sweep's limits.
struct ContinueSearch {};

// Trains one trial on to an epoch, outside the policy's race.
struct TrainFurther {
  TrialId trial = 0;
  int epochs = 0;
};

using SweepCommand = std::variant<ContinueSearch, TrainFurther>;

}  // namespace rung
