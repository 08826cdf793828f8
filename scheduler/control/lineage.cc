#include "scheduler/control/lineage.h"

namespace rung {

Lineage::Lineage(CatalogWriter& catalog) : catalog_(catalog) {
  for (TrialId id = 0, count = has_origins() ? catalog.trial_count() : 0; id < count; ++id)
    origins_.push_back(catalog.origin(id));
}

void Lineage::add(TrialId id, const Origin& origin) {
  if (catalog_.criteria().repeats || origin.parent) catalog_.set_origin(id, origin);
  if (has_origins()) origins_.push_back(origin);
}

void Lineage::forget_parent(TrialId child) {
  children_in_need_.erase(child);
  origins_[child].parent.reset();
  catalog_.set_origin(child, origins_[child]);
}

void Lineage::set_needs_parent(TrialId child, bool needs) {
  if (needs) {
    children_in_need_.insert(child);
  } else if (children_in_need_.erase(child) > 0) {
    released_parents_.insert(origins_[child].parent.value());
  }
}

std::vector<int> Lineage::epochs_needed_of(TrialId parent) const {
  std::vector<int> epochs;
  for (const TrialId child : children_in_need_) {
    if (origins_[child].parent == parent) epochs.push_back(origins_[child].epoch);
  }
  return epochs;
}

}  // namespace rung
