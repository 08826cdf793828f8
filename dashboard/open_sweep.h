#pragma once

#include "storage/catalog/catalog.h"

namespace rung {

// One sweep, opened for one request.
struct OpenSweep {
  // `path` leads from `root` to the sweep, and is "." if they are the same.
  OpenSweep(const Path& root, const std::string& path);

  // Not open unless `path`, with its links followed, is a regular file in the sweep folder.
  Descriptor open_inside(const Path& path) const;
  // A path or a message, with the sweep folder's own place left out.
  std::string relative(std::string text) const;

  SweepFolder folder;
  Catalog catalog;
  std::string title;  // Its folder. Sweeps may share a `name`, but not this.
};

}  // namespace rung
