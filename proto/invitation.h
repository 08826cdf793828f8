#pragma once

#include "base/network.h"
#include "proto/credentials.h"

namespace rung {

// All that a worker needs to join a sweep whose folder it does not see. Whoever holds one can read
// the sweep's code and report results, so it travels only as a private file or a Secret.
struct Invitation {
  Endpoint address;
  std::string token;
  std::string certificate;

  // Throws InputError, naming the file.
  static Invitation load(const Path& file);
  // Readable by its owner only. Throws InputError rather than replace any other kind of file.
  void save(const Path& file) const;
  // Throws the InputError that `save` would.
  static void require_room(const Path& file);

  std::string text() const;
  Credentials credentials() const { return {.token = token, .certificate = certificate}; }
};

}  // namespace rung
