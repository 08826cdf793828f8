#include "scheduler/placement/allocation.h"

#include <algorithm>

namespace rung {

std::vector<int> Allocation::Part::gpus() const {
  std::vector<int> all;
  for (const Seat& seat : seats) {
    for (const int gpu : seat.gpus) {
      if (std::ranges::count(all, gpu) == 0) all.push_back(gpu);
    }
  }
  return all;
}

}  // namespace rung
