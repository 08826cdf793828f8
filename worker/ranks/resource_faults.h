#pragma once

#include <optional>
#include <string_view>

#include "proto/scheduler.pb.h"

// Tells a failure that a trial's neighbours may have caused from one of its own. A mistake here
// costs only time: the trial runs again, and at last alone.

namespace rung {

// Goes by what PyTorch, CUDA's libraries and Python say, in a failed rank's error and at the end
// of its output.
v1::ResourceFault resource_fault_in(std::string_view error, std::string_view log_tail);

// Whether the output shows that the process could not reach MPS. PyTorch only warns of that, and
// most scripts then train on the CPU.
bool shows_mps_refusal(std::string_view log_tail);

// Remembers when the kernel last killed a process for lack of memory. Times are monotonic seconds.
class KernelKills {
 public:
  KernelKills();

  // Call it about once a second.
  void look(double now);
  // Whether one could explain a failure just now, of ranks that were at work by `since`.
  bool explain_failure(double since, double now);

 private:
  std::int64_t count_;
  std::optional<double> latest_;
};

}  // namespace rung
