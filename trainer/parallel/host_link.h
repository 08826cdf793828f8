#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/files.h"
#include "trainer/parallel/placement.h"

namespace rung {

// Unix sockets from rank 0 to each other rank on its host. They carry shared memory, and their
// closing tells of a death. Neither they nor the memory have a name in any file system, so a kill
// leaves nothing behind. Processes of other users are refused.
class HostLink {
 public:
  // Returns once the ranks have met. Throws RankLost after kJoinTimeout.
  explicit HostLink(const Placement& placement);

  // A zeroed file in memory, opened or mapped by every rank. All must call these together.
  Descriptor open_shared(std::size_t bytes);
  std::shared_ptr<void> map_shared(std::size_t bytes);

  // Whether a rank at the other end has gone.
  bool broken() const;

 private:
  bool leads_;
  std::vector<Descriptor> peers_;
};

}  // namespace rung
