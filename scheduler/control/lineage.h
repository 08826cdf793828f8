#pragma once

#include <set>

#include "storage/catalog/catalog_writer.h"

namespace rung {

// Where each trial comes from, and which checkpoints of parents their children still need. It keeps
// the catalog's origins in step.
class Lineage {
 public:
  // `catalog` must outlive it.
  explicit Lineage(CatalogWriter& catalog);

  Origin of(TrialId id) const { return origins_.empty() ? Origin{id} : origins_[id]; }
  // For the newest trial.
  void add(TrialId id, const Origin& origin);
  // For a child whose first checkpoint is lost, and which therefore trains from the start.
  void forget_parent(TrialId child);

  void set_needs_parent(TrialId child, bool needs);
  // The epochs of the trial's checkpoints that its children still need.
  std::vector<int> epochs_needed_of(TrialId parent) const;
  // The trials of which that list has shrunk since the last call.
  std::set<TrialId> take_released_parents() { return std::exchange(released_parents_, {}); }

 private:
  bool has_origins() const { return catalog_.criteria().repeats || catalog_.criteria().breeds; }

  CatalogWriter& catalog_;
  std::vector<Origin> origins_;
  std::set<TrialId> children_in_need_;
  std::set<TrialId> released_parents_;
};

}  // namespace rung
