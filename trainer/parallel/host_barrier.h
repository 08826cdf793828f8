#pragma once

#include <memory>

#include "trainer/parallel/host_link.h"

namespace rung {

// A barrier in shared memory. A rank spins only briefly before it sleeps, and not at all if a rank
// that it waits for needs the same CPU.
class HostBarrier {
 public:
  // Every rank constructs it together. The link must outlive it.
  HostBarrier(HostLink& link, const Placement& placement);

  // Throws RankLost within 0.2 s of any rank's death.
  void arrive_and_wait();

 private:
  struct Counters;

  bool shares_cpu(int cpu) const;
  void sleep_through(std::uint32_t round);

  HostLink& link_;
  int rank_;
  int size_;
  std::shared_ptr<void> memory_;
  Counters* counters_;
  int* cpus_;  // Where each rank last ran.
};

}  // namespace rung
