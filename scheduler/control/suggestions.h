#pragma once

#include "scheduler/control/background_searcher.h"
#include "scheduler/control/lineage.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// The searcher, in terms of trials. It hears only of those that it chose: no repeats or children.
class Suggestions {
 public:
  // Tells it of older sweeps, and of the trials that have begun. The references must outlive it.
  Suggestions(const SweepSpec& spec, const Catalog& catalog, const Lineage& lineage,
              Offload offload);

  void on_result(const RungResult& result);
  // The trial's state has changed.
  void on_state(const TrialRecord& trial);

  // How many configurations it has chosen, which is also the number of the next.
  std::int64_t count() const { return count_; }
  bool may_take_time() const { return searcher_.learns(); }
  // These three are as BackgroundSearcher's.
  bool prepare() { return searcher_.prepare(count_); }
  bool is_thinking() const { return searcher_.is_thinking(); }
  Json take() { return searcher_.take(count_++); }

 private:
  bool chose(TrialId id) const { return lineage_.of(id).repeat == 0 && lineage_.of(id).epoch == 0; }

  const Catalog& catalog_;
  const Lineage& lineage_;
  BackgroundSearcher searcher_;
  std::int64_t count_ = 0;
};

}  // namespace rung
