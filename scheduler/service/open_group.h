#pragma once

#include <set>

#include "scheduler/control/events.h"
#include "scheduler/service/roster.h"

namespace rung {

// The ranks of one slot, as the scheduler knows them. They may span several workers.
struct OpenGroup {
  GroupId id = 0;
  AttemptPlace place;
  std::vector<WorkerId> workers;  // The leader first.
  std::set<WorkerId> open_on;     // Those that have yet to say that it has closed.
  std::string master_address;
  std::optional<AttemptId> attempt;
  bool closing = false;
  // If it is closing through no fault of its trial: the cause to record, however that then fails.
  std::optional<Cause> outside_cause;

  WorkerId leader() const { return workers.front(); }

  // Passes a message from the leader to the other workers, or from one of those to the leader.
  void relay(Roster& roster, WorkerId from, const v1::Message& message) const {
    for (const WorkerId worker : open_on) {
      if ((worker == leader()) != (from == leader())) roster.message_to(worker) = message;
    }
  }
};

}  // namespace rung
