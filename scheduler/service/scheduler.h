#pragma once

#include "scheduler/control/controller.h"
#include "scheduler/launch/launcher.h"

namespace rung {

// Told how a sweep is going, on the thread that runs it.
class SweepObserver {
 public:
  virtual ~SweepObserver() = default;
  // Something worth a line of its own: a failure, a retry, a damaged checkpoint.
  virtual void on_notice(const Notice& notice) = 0;
  // A few times a second, with everything committed.
  virtual void on_tick() = 0;
  // At the end: what trainers found to be missing from their checkpoints, if SweepSpec::audit
  // asked.
  virtual void on_unsaved_state(const std::vector<std::string>& /*things*/) {}
};

struct SchedulerOptions {
  ControllerOptions controller;
  WorkerSupply workers;
};

// Runs the sweep in `folder` until it ends, meets a limit or is signalled, and returns how it
// ended. If it throws, as it does when the catalog's disk fails, all that was committed stands.
// Either way it leaves no worker running.
SweepProgress run_scheduler(const SweepFolder& folder, CatalogWriter& catalog,
                            const SweepSpec& spec, const SchedulerOptions& options,
                            SweepObserver& observer);

}  // namespace rung
