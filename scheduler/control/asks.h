#pragma once

#include "scheduler/control/lineage.h"
#include "scheduler/search/growing_space.h"
#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/catalog_writer.h"

namespace rung {

// The values that trials ask for as they run, and the space that those make up. A configuration's
// repeats share one record, which is under the first of them.
class Asks {
 public:
  // Reads what the catalog has. All but `trials` must outlive it.
  Asks(const SweepSpec& spec, CatalogWriter& catalog, const Lineage& lineage,
       const std::vector<TrialRecord>& trials);

  const GrowingSpace& growing() const { return growing_; }
  bool has_asked(TrialId id) const;
  // As Space::check_given, with all that any trial has asked for.
  void check_given(const Field& values) const;

  // The value of that name in the trial's config. If there is none yet, it chooses one and adds it
  // there. Throws InputError if it cannot.
  Json answer(TrialId id, const std::string& name, const Json& distribution);

  void set_plan(TrialId id, Json plan);
  // Takes what trial `id` asked for out of `config`, as a plan that gives the same values.
  Json take_values(TrialId id, Json& config) const;

  enum class News { kNone, kValues, kSpace };
  // Learns from what the trial has asked for since the last call, and tells what that has changed.
  News settle(const TrialRecord& trial);
  // Its configuration for a searcher of the growing space.
  Json view(TrialId id) const;

 private:
  TrialId first_repeat_of(TrialId id) const;

  const SweepSpec& spec_;
  CatalogWriter& catalog_;
  const Lineage& lineage_;
  GrowingSpace growing_;
  std::map<TrialId, AskRecord> records_;
  std::set<TrialId> unsettled_;
};

}  // namespace rung
