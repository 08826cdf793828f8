#pragma once

#include <cmath>

#include "storage/checkpoints/score.h"

namespace rung {

// Follows one trial's epochs, to say when it last got better: on any objective, or at meeting the
// constraints.
class Improvement {
 public:
  explicit Improvement(int first_epoch = 0) : epoch_(first_epoch) {}

  int epoch() const { return epoch_; }

  void on_epoch(int epoch, const Score& score);

 private:
  int epoch_;
  Score best_{{}, HUGE_VAL};  // On each count by itself.
};

}  // namespace rung
