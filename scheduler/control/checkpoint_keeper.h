#pragma once

#include <set>

#include "scheduler/control/trial_board.h"
#include "storage/catalog/pruning.h"

namespace rung {

// Applies the retention rules to the catalog as a sweep runs, and notes whose folders are then out
// of date. It deletes no file: that must wait for the commit.
class CheckpointKeeper {
 public:
  CheckpointKeeper(CatalogWriter& catalog, const TrialBoard& board);

  // Adds it to the catalog and to `held`, which are its trial's, and drops what it replaces.
  void add(const CheckpointRecord& checkpoint, Holdings& held);
  // Drops those of `held` that are no longer needed.
  void review(TrialId trial, Holdings& held);
  // Drops the checkpoints that an attempt made, and returns what its trial then holds.
  Holdings drop_those_of(AttemptId attempt);
  // The checkpoint is missing or damaged.
  void lose(CheckpointId id);
  // The trial's folder may hold something that the catalog does not.
  void mark_folder_stale(TrialId trial);

  // The trials whose checkpoints go if only the best `keep`, and those that the sweep needs, stay.
  std::vector<TrialId> surplus(std::int64_t keep) const;
  void prune(TrialId trial);
  // Prunes the least promising trials until the checkpoints fit, and returns whether they do. What
  // `surplus(1)` would spare keeps its best checkpoints, and what the sweep needs keeps all.
  bool shrink_to(std::uint64_t most);
  // Of all the checkpoints in the catalog.
  std::uint64_t bytes() const { return bytes_; }

  std::vector<TrialContents> take_changes();

 private:
  void remove(const CheckpointRecord& checkpoint);
  void drop_all_but_bests(TrialId trial);

  CatalogWriter& catalog_;
  const TrialBoard& board_;
  std::set<TrialId> holders_;
  std::uint64_t bytes_;
  std::map<TrialId, Holdings> changed_;
  std::vector<CheckpointId> lost_;
};

}  // namespace rung
