#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "scheduler/search/space.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// How one configuration trained.
struct Curve {
  struct Epoch {
    std::vector<double> values;  // Of Recording::metrics. May be non-finite.
    double seconds = 1;
  };

  // What comes after the last epoch.
  enum class End {
    kUnknown,   // It was not trained further.
    kFinished,  // The trainer chose to end there.
    kFailed,
  };

  Json settings = Json::object();  // By dotted name.
  std::vector<Epoch> epochs;       // Empty only if it failed.
  End end = End::kUnknown;
  std::optional<TrialId> trial;  // Its id, if a sweep recorded it.
};

struct Recording {
  std::vector<std::string> metrics;  // The sweep's own first.
  std::vector<Curve> curves;         // Never empty.
  bool timed = false;                // Otherwise every epoch counts as a second.
};

// The dotted names of all the values that a space's configurations can hold.
std::vector<std::string> setting_names(const Space& space);

// Finds the recorded curve that stands for a configuration: the one whose settings are nearest.
// Numbers are compared on the space's own scales, where each range is 1 long, and any other two
// values are 1 apart if they differ.
class CurveFinder {
 public:
  // Both must outlive the finder.
  CurveFinder(const Space& space, const Recording& recording);

  // Among equally near curves it takes that trial's own, if there is one, or else one by `seed`.
  const Curve& find(const Json& config, TrialId trial, std::uint64_t seed) const;

  const std::vector<std::string>& metrics() const { return recording_.metrics; }
  // The parameters that no curve has a value for, and so make no difference.
  std::vector<std::string> unrecorded_parameters() const;

 private:
  struct Coordinate {
    static constexpr int kNumber = 0, kAbsent = -1, kNeverRecorded = -2;

    int label = kAbsent;  // Or, above 0, that of a value which is not a number.
    double position = 0;
  };

  struct Axis {
    std::string name;
    Parameter scale;
    std::map<std::string, int> labels;

    Coordinate place(const Json& settings) const;
  };

  const Space& space_;
  const Recording& recording_;
  std::vector<Axis> axes_;
  std::vector<Coordinate> coordinates_;  // Curve by curve, one for each axis.
};

}  // namespace rung
