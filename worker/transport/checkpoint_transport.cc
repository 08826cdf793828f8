#include "worker/transport/checkpoint_transport.h"

#include "base/lists.h"
#include "transfer/pieces.h"

namespace rung {

CheckpointId checkpoint_to_resume(const v1::Start& start) {
  return {{start.resumes_parent() ? start.parent() : start.trial(), start.resume_attempt()},
          start.epoch()};
}

void CheckpointTransport::fetch(const v1::Start& start) {
  const Path folder = store_.folder().checkpoint(checkpoint_to_resume(start));
  if (const auto fault = find_fault(folder, to_records(start.resume_files()))) {
    throw DamagedCheckpoint(fault->describe());
  }
}

}  // namespace rung
