#include "scheduler/control/improvement.h"

#include <algorithm>

namespace rung {

void Improvement::on_epoch(int epoch, const Score& score) {
  if (!score.is_finite()) return;
  best_.losses.resize(score.losses.size(), HUGE_VAL);
  if (score.excess < best_.excess) epoch_ = epoch;
  best_.excess = std::min(best_.excess, score.excess);
  for (std::size_t i = 0; i < score.losses.size(); ++i) {
    if (score.losses[i] < best_.losses[i]) epoch_ = epoch;
    best_.losses[i] = std::min(best_.losses[i], score.losses[i]);
  }
}

}  // namespace rung
