#pragma once

#include <vector>

#include "scheduler/search/history.h"
#include "scheduler/search/models/evidence.h"

namespace rung {

// Where good trials with different values got the very same result, the objective is flat: the
// program rounds a value, say, or the metric is coarse. A smooth model would go on asking for
// steps too small to change anything, so this tells it how far to keep from what has been tried.
class Plateaus {
 public:
  // The evidence has a case for each of the trials, and must outlive this.
  Plateaus(const std::vector<const History::Trial*>& trials, const Evidence& evidence);

  bool exist() const { return squared_width_ > 0; }
  // As if they were only `share` as wide.
  Plateaus narrowed(double share) const;
  // 0 for a row that is a plateau's width from every case, and up to 1 for one that is not.
  double overlap(const Row& row) const;

 private:
  const Evidence& evidence_;
  double squared_width_ = 0;
};

}  // namespace rung
