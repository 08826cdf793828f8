#pragma once

#include <set>

#include "scheduler/control/controller.h"
#include "scheduler/control/group_placer.h"
#include "scheduler/launch/launcher.h"
#include "scheduler/service/roster.h"
#include "transfer/depot.h"

namespace rung {

// Turns workers' seats into warm groups of ranks, and keeps each group busy with what the
// controller launches. For one thread.
class Dispatcher : private Roster::Listener {
 public:
  // The references must outlive it, and so must `depot`, which is needed only if workers are
  // invited.
  Dispatcher(const SweepSpec& spec, const SweepSettings& settings, Controller& controller,
             Depot* depot = nullptr);

  Roster& roster() { return roster_; }

  // Starts whatever can be started.
  void dispatch();
  // Closes a worker's groups, at no cost to their trials, and then dismisses it.
  void retire(WorkerId id);
  void close_all_groups();

  bool has_groups() const { return !groups_.empty(); }
  // Counts up to `most` waiting trials.
  Demand demand(std::int64_t most) const;
  // Who has come and gone since the last call, for the user.
  std::vector<std::string> take_news() { return std::exchange(news_, {}); }

 private:
  using GroupId = std::uint64_t;

  using Parts = std::vector<GroupPlacer::Part>;

  struct Slot {
    int number = 0;
    std::string name;       // As in "node7/2".
    bool withheld = false;  // It is set aside, and its seats are kept reserved.
  };

  struct Group {
    GroupId id = 0;
    std::string slot;
    Parts parts;                 // The leader's first.
    std::set<WorkerId> open_on;  // Those that have yet to say that it has closed.
    std::string master_address;
    std::optional<AttemptId> attempt;
    bool streams = false;  // Some of its workers do not see the sweep folder.
    bool closing = false;
    bool preempted = false;

    WorkerId leader() const { return parts.front().worker; }
  };

  std::string on_join(WorkerId id, const v1::Hello& hello) override;
  void on_message(WorkerId id, const v1::Message& message) override;
  void on_loss(WorkerId id, Cause cause, const std::string& description) override;

  bool is_invited(WorkerId id) const;
  void on_ready(WorkerId id);
  void on_report(WorkerId id, const v1::Report& message);
  void on_leaving(WorkerId id, const std::string& fault);
  void unseat(WorkerId id, const std::string& why);
  // "node7", or "node7 (job 1234)".
  std::string name_of_worker(WorkerId id) const;
  void mention_any_shortfall();

  Slot& slot_at(const Parts& parts);
  // Empty if there is no room outside the slots that are set aside.
  Parts reserve_seats(std::optional<WorkerId> worker);
  void follow_slot_health();
  void forget_slots_on(WorkerId id);

  // On any worker, or on this one alone.
  bool open_group(std::optional<WorkerId> worker = std::nullopt);
  // Needs an idle group. Nothing if the trial must wait.
  std::optional<GroupId> group_for_next_trial();
  void start(GroupId id);
  void grant_files(GroupId id, const Launch& launch);
  void on_attempt_ended(WorkerId id, const v1::AttemptEnded& ended);
  void end_attempt(Group& group, AttemptEnd end);
  void close(GroupId id);
  void on_closed(GroupId id, WorkerId worker);
  void relay(GroupId id, WorkerId from, const v1::Message& message);
  std::vector<GroupId> groups_on(WorkerId id) const;

  const SweepSpec& spec_;
  const SweepSettings& settings_;
  Controller& controller_;
  Depot* depot_;
  Roster roster_;
  GroupPlacer placer_;
  std::map<Parts, Slot> slots_;
  std::map<GroupId, Group> groups_;
  std::set<GroupId> idle_;
  std::set<WorkerId> retiring_;
  // The invited workers that have a copy of a trial's latest checkpoint.
  std::map<TrialId, WorkerId> keepers_;
  GroupId groups_opened_ = 0;
  std::vector<std::string> news_;
};

}  // namespace rung
