#pragma once

#include "storage/checkpoints/layout.h"

namespace rung {

// The right to change a sweep: to write its catalog and delete its checkpoints. The kernel takes it
// back when the holder dies, however it dies.
class SweepLock {
 public:
  // Throws Error, naming the holder, if there is one.
  explicit SweepLock(const SweepFolder& folder);

  static bool is_held(const SweepFolder& folder);

 private:
  Descriptor file_;
};

}  // namespace rung
