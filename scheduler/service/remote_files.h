#pragma once

#include <set>

#include "scheduler/control/events.h"
#include "scheduler/placement/allocation.h"
#include "transfer/file_server.h"

namespace rung {

// Which files each invited worker may touch, and which worker has a copy of a trial's latest
// checkpoint. It ignores the workers that see the sweep folder. For one thread.
class RemoteFiles {
 public:
  // `server` must outlive it, and may be null if nobody is invited.
  explicit RemoteFiles(FileServer* server) : server_(server) {}

  void admit(WorkerId worker);
  void on_loss(WorkerId worker);
  bool is_invited(WorkerId worker) const { return invited_.contains(worker); }
  // The snapshot of the code that the worker runs, if it runs one.
  std::string code_on(WorkerId worker) const { return is_invited(worker) ? server_->code() : ""; }

  void on_start(GroupId group, const Allocation& allocation, const Launch& launch);
  // An invited worker's report counts only if the server has made exactly those files durable.
  bool confirms(WorkerId worker, GroupId group, const Report& report);
  void on_verdict(WorkerId worker, const Report& report, const Verdict& verdict);
  void on_end(GroupId group);
  void on_closed(GroupId group, WorkerId worker);

  // Whether the trial's last attempt is still sending what the next must find.
  bool is_sending(TrialId trial) const;
  std::optional<WorkerId> worker_with_copy_of(TrialId trial) const;

 private:
  struct Attempt {
    TrialId trial = 0;
    std::vector<WorkerId> workers;  // The invited ones.
  };

  FileServer* server_;
  std::set<WorkerId> invited_;
  std::map<GroupId, Attempt> attempts_;
  std::map<TrialId, WorkerId> copies_;
};

}  // namespace rung
