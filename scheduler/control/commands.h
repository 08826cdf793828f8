#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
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

// The rest steer a sweep, whether or not it is running.

// For good. They keep their results and their weights.
struct StopTrials {
  std::vector<TrialId> trials;
};

// Stops them, and takes them and their fellow repeats out of every ranking.
struct ExcludeTrials {
  std::vector<TrialId> trials;
  bool undo = false;
};

// One more, next in line. The other values are those of trial `from`, or else drawn.
struct AddTrial {
  Json values = Json::object();
  std::optional<TrialId> from;
};

struct ChangeSettings {
  std::vector<std::string> assignments;  // Each KEY=VALUE.
};

// Lowers `trials` to those that have started, and stops added ones that have not.
struct DrawNoMore {};

// Ends the run that began at this time, as Ctrl-C would.
struct StopRun {
  double started = 0;
};

using SteeringCommand =
    std::variant<StopTrials, ExcludeTrials, AddTrial, ChangeSettings, DrawNoMore, StopRun>;

struct SteeringRequest {
  std::string id;  // One that has been carried out is not carried out again.
  SteeringCommand command;
};

}  // namespace rung
