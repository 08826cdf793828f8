#include "scheduler/control/checkpoint_keeper.h"

namespace rung {

CheckpointKeeper::CheckpointKeeper(CatalogWriter& catalog, const TrialBoard& board)
    : catalog_(catalog), board_(board) {
  for (const TrialId trial : catalog.trials_with_checkpoints())
    holders_.insert(holders_.end(), trial);
}

void CheckpointKeeper::add(const CheckpointRecord& checkpoint, Holdings& held) {
  catalog_.add_checkpoint(checkpoint);
  if (held.checkpoints.empty()) holders_.insert(checkpoint.id.attempt.trial);
  held.checkpoints.push_back(checkpoint);
  held.last_reports[checkpoint.id.attempt.number] = checkpoint.id.epoch;
  for (const CheckpointId& id : apply_retention(held.checkpoints, catalog_.settings().objectives)) {
    catalog_.remove_checkpoint(id);
  }
  changed_[checkpoint.id.attempt.trial] = held;
}

void CheckpointKeeper::lose(CheckpointId id) {
  catalog_.lose_checkpoint(id);
  lost_.push_back(id);
  mark_folder_stale(id.attempt.trial);
}

void CheckpointKeeper::mark_folder_stale(TrialId trial) {
  const auto& held = changed_[trial] = holdings_of(catalog_, trial);
  if (held.checkpoints.empty()) holders_.erase(trial);
}

std::vector<TrialId> CheckpointKeeper::surplus(std::int64_t keep) const {
  return surplus_trials(catalog_, holders_, keep,
                        [this](TrialId trial) { return board_.needs_checkpoint(trial); });
}

void CheckpointKeeper::prune(TrialId trial) {
  for (const CheckpointRecord& checkpoint : catalog_.checkpoints(trial)) {
    catalog_.remove_checkpoint(checkpoint.id);
  }
  mark_folder_stale(trial);
}

std::vector<TrialContents> CheckpointKeeper::take_changes() {
  std::vector<TrialContents> changes;
  changes.reserve(changed_.size());
  for (const auto& [trial, held] : std::exchange(changed_, {})) {
    changes.push_back(contents_of(board_[trial], held, catalog_.ranker()));
    for (const CheckpointId& id : lost_) {
      if (id.attempt.trial == trial) changes.back().damaged.push_back(id);
    }
  }
  lost_.clear();
  return changes;
}

}  // namespace rung
