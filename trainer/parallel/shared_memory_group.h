#pragma once

#include <memory>

#include "rung/group.h"
#include "trainer/parallel/placement.h"

namespace rung {

// A group for CPU tensors whose ranks are all on this host.
std::unique_ptr<Group> join_shared_memory(const Placement& placement);

}  // namespace rung
