#pragma once

#include <set>

#include "scheduler/control/controller.h"
#include "scheduler/launch/launcher.h"
#include "scheduler/placement/placer.h"
#include "scheduler/placement/slot_names.h"
#include "scheduler/service/open_group.h"
#include "scheduler/service/remote_files.h"

namespace rung {

// Has workers run what the controller launches, in the groups of ranks that the placer chooses. For
// one thread. Times are monotonic seconds.
class Dispatcher : private Roster::Listener {
 public:
  // The references must outlive it, and so must `file_server`, which is needed only if workers are
  // invited.
  Dispatcher(const SweepSpec& spec, const SweepSettings& settings, Controller& controller,
             FileServer* file_server = nullptr);

  Roster& roster() { return roster_; }

  // Starts whatever can be started.
  void dispatch(double now);
  // Closes a worker's groups, at no cost to their trials, and then dismisses it.
  void retire(WorkerId id);
  void close_all_groups();
  // Ends the attempts that the user has stopped, and tells the workers of the limits.
  void on_steered();

  bool has_groups() const { return !groups_.empty(); }
  // Counts up to `most` waiting trials.
  Demand demand(std::int64_t most) const;
  // Who has come and gone since the last call, for the user.
  std::vector<std::string> take_news() { return std::exchange(news_, {}); }
  // What the user should know of the GPUs, even of a sweep on one host.
  std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }
  // As of the last `dispatch`.
  std::vector<DeviceRecord> devices() const { return placer_.devices(); }

 private:
  std::string on_join(WorkerId id, const v1::Hello& hello) override;
  void on_message(WorkerId id, const v1::Message& message) override;
  void on_loss(WorkerId id, Cause cause, const std::string& description) override;

  void on_ready(WorkerId id, const v1::Ready& ready);
  void on_usage(WorkerId id, const v1::Usage& usage);
  void on_ask(WorkerId id, const v1::Ask& ask);
  void on_report(WorkerId id, const v1::Report& message);
  void on_leaving(WorkerId id, const std::string& fault);
  void unseat(WorkerId id, const std::string& why);
  // "node7", or "node7 (job 1234)".
  std::string name_of_worker(WorkerId id) const;
  void mention_any_shortfall();

  bool is_set_aside(const Allocation& allocation);
  // Returns false if it waits for groups to close.
  bool launch_trials();
  void warm_groups();
  void unpin_where_memory_is_short();
  void watch_for_stall();

  GroupId open_group(const Allocation& allocation);
  void start(GroupId id, Controller::Upcoming next);
  void on_attempt_ended(WorkerId id, const v1::AttemptEnded& ended);
  void on_gpu_fault(const std::vector<GroupId>& reached);
  void end_attempt(OpenGroup& group, AttemptEnd end);
  void close(GroupId id);
  // Null unless the group is open on that worker.
  OpenGroup* find(GroupId id, WorkerId worker);
  void on_closed(GroupId id, WorkerId worker);
  std::vector<GroupId> groups_on(WorkerId id) const;

  const SweepSpec& spec_;
  const SweepSettings& settings_;
  Controller& controller_;
  RemoteFiles remote_files_;
  Roster roster_;
  Placer placer_;
  Ledger& ledger_ = placer_.ledger();
  SlotNames names_{ledger_, !spec_.resources.gpus};
  double now_ = 0;
  std::map<GroupId, OpenGroup> groups_;
  std::set<WorkerId> retiring_;
  std::set<WorkerId> unpinned_;
  std::optional<double> stalled_since_;  // Nothing runs, for lack of room on the GPUs.
  bool has_mentioned_stall_ = false;
  bool has_mentioned_idle_gpus_ = false;
  GroupId groups_opened_ = 0;
  std::vector<std::string> news_;
  std::vector<Notice> notices_;
};

}  // namespace rung
