#pragma once

#include <vector>

#include "scheduler/search/history.h"
#include "scheduler/search/models/evidence.h"

namespace rung {

// Trials that trained for different lengths, brought onto one scale.
struct Appraisal {
  std::vector<Evidence::Case> cases;  // One for each trial: how good it would be in the end.
  std::size_t stages = 0;             // Those that told anything.
  // The targets are a smooth function of the losses. Otherwise they stand for places.
  bool is_smooth = false;
};

// No trial may be pending. `weights` trade the objectives off, as in places_of. Unless `by_last`, a
// trial counts with its best stage so far.
//
// Stage by stage, those that went on are ranked afresh. Those left behind keep their standing only
// as far as it foretold the new one for the others: where early epochs mislead, they count as
// unknown. Spoilt trials are the worst.
Appraisal appraise(const std::vector<const History::Trial*>& trials,
                   const std::vector<double>& weights, bool by_last);

}  // namespace rung
