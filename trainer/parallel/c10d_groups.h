#pragma once

#include <memory>

#include "rung/group.h"
#include "trainer/parallel/placement.h"

namespace rung {

// The groups that LibTorch's c10d provides.
class C10dGroups {
 public:
  virtual ~C10dGroups() = default;

  virtual Group& gloo() = 0;
  // NCCL, unless LibTorch lacks it or ranks share a GPU, which NCCL refuses: then Gloo.
  virtual Group& for_gpu(c10::Device device) = 0;
};

// Ranks on several hosts meet at MASTER_ADDR and MASTER_PORT. On one, nothing leaves loopback.
std::unique_ptr<C10dGroups> join_c10d(const Placement& placement);

}  // namespace rung
