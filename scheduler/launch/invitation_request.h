#pragma once

#include "scheduler/launch/launcher.h"

namespace rung {

// `--invite` and the options that go with it. The sweep folder holds them from its first moment
// until the invitation has been written, so that a resume after a kill can still write it.
struct InvitationRequest {
  std::string file;  // Absolute.
  std::string listen;
  std::optional<std::string> advertise;

  // Does nothing unless `supply` asks for an invitation. Durable on return.
  static void store(const SweepFolder& folder, const WorkerSupply& supply);
  // Throws InputError if it is damaged.
  static std::optional<InvitationRequest> load(const SweepFolder& folder);
  // Returns whether there was one.
  static bool remove(const SweepFolder& folder);
};

}  // namespace rung
