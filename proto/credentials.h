#pragma once

#include <string>

#include "base/files.h"

namespace rung {

// What admits a worker to a sweep. It travels through a file in the sweep folder that only the
// owner can read, and never through a command line or a log.
struct Credentials {
  std::string token;

  // New for each run of a scheduler, so that workers of an earlier one are turned away.
  static Credentials create(const Path& folder);
  // Throws InputError if this host cannot read them.
  static Credentials load(const Path& folder);
  static void remove(const Path& folder);

  // Takes the same time wherever the two differ.
  bool accepts(std::string_view offered) const;
};

}  // namespace rung
