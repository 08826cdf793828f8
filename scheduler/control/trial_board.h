#pragma once

#include <memory>
#include <set>

#include "scheduler/control/suggestions.h"
#include "scheduler/policy/repeat_race.h"
#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/catalog_writer.h"

namespace rung {

// Where every trial stands, and which should train next. It keeps the catalog's trial rows, the
// policy and the searcher in step, and rebuilds the last two from the first.
class TrialBoard {
 public:
  // Both must outlive the board. In a new sweep, it makes the trials that the spec gives.
  TrialBoard(const SweepSpec& spec, CatalogWriter& catalog, Offload offload = {});

  const std::vector<TrialRecord>& trials() const { return trials_; }
  const TrialRecord& operator[](TrialId id) const { return trials_[id]; }
  Origin origin(TrialId id) const { return lineage_.of(id); }
  Lineage& lineage() { return lineage_; }
  const Lineage& lineage() const { return lineage_; }
  // The only way that a trial changes.
  void update(const TrialRecord& trial);
  // Makes a trial of the user's values, or one for each repeat.
  void add_given(const Json& config, Json plan = Json::object());
  Asks& asks() { return *asks_; }
  // Builds all from the catalog again, as a resume does. For when the space has changed, or which
  // trials are excluded.
  void reload();

  // Whether the trial is short of its goal, with nobody training it.
  bool is_due(TrialId id) const { return due_.contains(id); }
  // Whether the sweep could not go on as it should without the trial's checkpoint.
  bool needs_checkpoint(TrialId id) const;
  const std::set<TrialId>& running() const { return running_; }

  // How many trials `take` could give right now, counting up to `most`.
  std::int64_t available(std::int64_t most) const;
  // False if `take` would have to wait for the searcher, which is then thinking in the background.
  bool prepare(const std::set<TrialId>& passed_over);
  bool is_thinking() const { return suggestions_->is_thinking(); }
  // The next to train: a trial that is due, given ones first, else a deserved repeat, else what the
  // policy assigns. It is due on return. `passed_over` are due trials that are not wanted now; more
  // than those must be `available`.
  TrialId take(const std::set<TrialId>& passed_over);

  struct Judging {
    bool is_ahead = false;  // It has already trained further, and goes on whatever the policy says.
    bool saves_nothing = false;  // After a pause it would have to train from the start.
  };

  // Has the policy judge a running trial that has reached its goal. Returns it as it should be now:
  // running with a higher goal, or not running.
  TrialRecord judge(TrialRecord trial, const Score& score, Judging judging);

 private:
  void restart_searcher();
  void settle_asks(const TrialRecord& trial);
  void place(const TrialRecord& trial);
  Policy::Vacancy vacancy() const;
  std::optional<std::int64_t> configuration_to_repeat(bool otherwise_idle) const;
  std::int64_t next_configuration() const;
  TrialId create(const Origin& origin, const Json& config, Json plan = Json::object(),
                 bool given = false);
  TrialId create_repeat(std::int64_t configuration);
  TrialId create_child(const Policy::Assignment& birth);

  const SweepSpec& spec_;
  CatalogWriter& catalog_;
  const PolicyPlan& plan_;
  Offload offload_;
  // It knows no given trial, and only the first of a configuration's repeats.
  std::unique_ptr<Policy> policy_;
  Lineage lineage_;
  std::optional<Asks> asks_;
  std::shared_ptr<Suggestions> suggestions_;
  std::optional<RepeatRace> race_;
  std::vector<TrialRecord> trials_;
  std::set<TrialId> due_;
  std::set<TrialId> due_and_given_;
  std::set<TrialId> running_;
};

}  // namespace rung
