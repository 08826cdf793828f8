#pragma once

#include <memory>
#include <set>

#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/catalog_writer.h"

namespace rung {

// Where every trial stands, and which should train next. It keeps the catalog's trial rows, the
// policy and the searcher in step, and rebuilds the last two from the first.
class TrialBoard {
 public:
  // Both must outlive the board.
  TrialBoard(const SweepSpec& spec, CatalogWriter& catalog);

  const std::vector<TrialRecord>& trials() const { return trials_; }
  const TrialRecord& operator[](TrialId id) const { return trials_[id]; }
  // The only way that a trial changes.
  void update(const TrialRecord& trial);

  // Whether the trial is short of its goal, with nobody training it.
  bool is_due(TrialId id) const { return due_.contains(id); }
  // Whether the sweep could not go on as it should without the trial's checkpoint.
  bool needs_checkpoint(TrialId id) const;
  const std::set<TrialId>& running() const { return running_; }

  // How many trials `take` could give right now, counting up to `most`.
  std::int64_t available(std::int64_t most) const;
  // The next to train: a trial that is due, else what the policy assigns. It is due on return.
  // Needs `available`.
  TrialId take();

  // Has the policy judge a running trial that has reached its goal. Returns it as it should be now:
  // running with a higher goal, or not running.
  TrialRecord judge(TrialRecord trial, double loss);

 private:
  void place(const TrialRecord& trial);
  void tell_searcher_of_end(const TrialRecord& trial);
  Policy::Vacancy vacancy() const;

  CatalogWriter& catalog_;
  const PolicyPlan& plan_;
  std::unique_ptr<Policy> policy_;
  std::unique_ptr<Searcher> searcher_;
  std::vector<TrialRecord> trials_;
  std::set<TrialId> due_;
  std::set<TrialId> running_;
};

}  // namespace rung
