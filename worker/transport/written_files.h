#pragma once

#include <mutex>

#include "worker/transport/changed_files.h"

namespace rung {

// What trials write in an invited worker's copy of the user's folder. That copy is deleted in the
// end, so the files go to the sweep folder. All the worker's slots share the copy, so a file cannot
// be put down to one trial. Thread-safe.
class WrittenFiles {
 public:
  // Whatever is not delivered by the time that this is destroyed is moved to a new folder in
  // `refuge`, and the user is told.
  WrittenFiles(ChangedFiles files, Path refuge)
      : files_(std::move(files)), refuge_(std::move(refuge)) {}
  ~WrittenFiles();

  const Path& refuge() const { return refuge_; }

  // `attempt` is the one that `file_server`'s caller was last granted. Never throws: what cannot be
  // sent now waits for the next call.
  void deliver(FileClient& file_server, AttemptId attempt);
  // The same, unless another slot is at it, or deliveries would take over a twentieth of the time.
  void deliver_if_due(FileClient& file_server, AttemptId attempt);

 private:
  void deliver_locked(FileClient& file_server, AttemptId attempt);

  std::mutex mutex_;
  ChangedFiles files_;
  const Path refuge_;
  double due_ = 0;
};

}  // namespace rung
