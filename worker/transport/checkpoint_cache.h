#pragma once

#include <list>
#include <mutex>

#include "storage/checkpoints/layout.h"

namespace rung {

// Where an invited worker keeps its copy of each trial that has paused on it, in case the trial
// comes back. It takes no more of the disk than it leaves free, and the oldest go first. Nothing in
// it is trusted: whoever takes a file verifies it. Thread-safe.
class CheckpointCache {
 public:
  explicit CheckpointCache(const Path& root) : folder_(root) {}

  // Moves the trial's folder here.
  void put(TrialId trial, const SweepFolder& from);
  // Moves its checkpoints and output, if they are here, into a trial folder that has neither.
  void take(TrialId trial, const SweepFolder& to);
  // Links the files of one checkpoint, if it is here.
  void lend(CheckpointId id, const SweepFolder& to);

 private:
  struct Item {
    TrialId trial = 0;
    std::uint64_t bytes = 0;
  };

  void discard(TrialId trial);

  const SweepFolder folder_;
  std::mutex mutex_;
  std::list<Item> items_;  // Oldest first.
  std::uint64_t bytes_ = 0;
};

}  // namespace rung
