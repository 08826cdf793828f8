#pragma once

#include <chrono>
#include <string>

#include "base/errors.h"

namespace rung {

// Where this rank stands among those of its trial.
struct Placement {
  int rank;
  int size;
  int local_size;
  int hosts;
  std::string name;  // The same on these ranks, and on no others.
};

// Ranks may reach their first meeting far apart, as when each loads a large file.
inline constexpr std::chrono::minutes kJoinTimeout{30};

// Another rank has died or cannot be reached. That is no fault of the trial's configuration.
class RankLost : public Error {
 public:
  using Error::Error;
};

}  // namespace rung
