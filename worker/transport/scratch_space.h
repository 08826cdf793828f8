#pragma once

#include "base/files.h"

namespace rung {

// A private folder for all that an invited worker writes. It goes when this does, or, after a kill,
// when the next worker makes its own beside it.
class ScratchSpace {
 public:
  // Throws Error if `parent` cannot hold it.
  explicit ScratchSpace(const Path& parent);
  ScratchSpace(const ScratchSpace&) = delete;
  ScratchSpace& operator=(const ScratchSpace&) = delete;
  ~ScratchSpace();

  const Path& path() const { return path_; }

 private:
  Path path_;
  Descriptor lock_;
};

}  // namespace rung
