#include "scheduler/control/checkpoint_keeper.h"
#include <algorithm>
#include "storage/catalog/contenders.h"

namespace rung {

CheckpointKeeper::CheckpointKeeper(CatalogWriter& catalog, const TrialBoard& board)
    : catalog_(catalog), board_(board), bytes_(catalog.checkpoint_bytes()) {
  for (const TrialId trial : catalog.trials_with_checkpoints())
    holders_.insert(holders_.end(), trial);
}

void CheckpointKeeper::add(const CheckpointRecord& checkpoint, Holdings& held) {
  catalog_.add_checkpoint(checkpoint);
  bytes_ += checkpoint.bytes();
  if (held.checkpoints.empty()) holders_.insert(checkpoint.id.attempt.trial);
  held.checkpoints.push_back(checkpoint);
  held.last_reports[checkpoint.id.attempt.number] = checkpoint.id.epoch;
  review(checkpoint.id.attempt.trial, held);
}

void CheckpointKeeper::review(TrialId trial, Holdings& held) {
  const std::vector<CheckpointRecord> before = held.checkpoints;
  for (const CheckpointId& id : apply_retention(held.checkpoints, catalog_.criteria(),
                                                board_.lineage().epochs_needed_of(trial))) {
    remove(*std::ranges::find(before, id, &CheckpointRecord::id));
  }
  changed_[trial] = held;
}

void CheckpointKeeper::remove(const CheckpointRecord& checkpoint) {
  catalog_.remove_checkpoint(checkpoint.id);
  bytes_ -= checkpoint.bytes();
}

Holdings CheckpointKeeper::drop_those_of(AttemptId attempt) {
  for (const CheckpointRecord& checkpoint : catalog_.checkpoints(attempt.trial)) {
    if (checkpoint.id.attempt == attempt) remove(checkpoint);
  }
  mark_folder_stale(attempt.trial);
  return changed_.at(attempt.trial);
}

void CheckpointKeeper::lose(CheckpointId id) {
  catalog_.lose_checkpoint(id);
  bytes_ = catalog_.checkpoint_bytes();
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
  for (const CheckpointRecord& checkpoint : catalog_.checkpoints(trial)) remove(checkpoint);
  mark_folder_stale(trial);
}

bool CheckpointKeeper::shrink_to(std::uint64_t most) {
  if (bytes_ <= most) return true;
  std::vector<TrialId> spare = surplus(1);
  std::map<TrialId, int> places;  // Those without a result have none, which counts as the last.
  for (const Contender& contender : contenders_among(catalog_, {spare.begin(), spare.end()})) {
    for (const BestEpoch& result : contender.results) places.emplace(result.trial, places.size());
  }
  std::ranges::stable_sort(spare, std::greater<>(), [&](TrialId trial) {
    return places.contains(trial) ? places[trial] : INT_MAX;
  });
  for (const TrialId trial : spare) {
    if (bytes_ > most) prune(trial);
  }
  for (const TrialId trial : std::set(holders_)) {
    if (bytes_ > most && !board_.needs_checkpoint(trial)) drop_all_but_bests(trial);
  }
  return bytes_ <= most;
}

void CheckpointKeeper::drop_all_but_bests(TrialId trial) {
  const std::vector<CheckpointRecord> held = catalog_.checkpoints(trial);
  if (held.size() < 2 || is_a_best(held.back(), held, catalog_.criteria())) return;
  remove(held.back());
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
