#pragma once

#include <memory>

#include "rung/group.h"
#include "trainer/parallel/c10d_groups.h"
#include "trainer/parallel/placement.h"

namespace rung {

// The groups that a process has joined. Its fellow ranks never change, so each is joined once.
class Groups {
 public:
  Group& join(const Placement& placement, c10::Device device, Transport transport);

 private:
  std::unique_ptr<Group> local_;
  std::unique_ptr<C10dGroups> networked_;
};

}  // namespace rung
