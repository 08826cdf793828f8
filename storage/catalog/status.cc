#include "storage/catalog/status.h"

#include "base/clock.h"
#include "storage/catalog/sweep_lock.h"

namespace rung {

TrialState present_state(const TrialRecord& trial, bool live) {
  if (live || trial.state != TrialState::kRunning) return trial.state;
  return trial.epochs > 0 ? TrialState::kPaused : TrialState::kPending;
}

SweepStatus read_status(const Catalog& catalog, const SweepFolder& folder) {
  const bool locked =
      SweepLock::is_held(folder);  // First: a scheduler that ends meanwhile ended well.
  const Snapshot snapshot = catalog.snapshot();
  SweepStatus status{.progress = catalog.progress(),
                     .trials = catalog.trials_by_state(),
                     .rung_counts = catalog.rung_counts()};
  status.now = status.progress.updated;
  if (status.progress.state != SweepState::kRunning) return status;
  status.live = locked || SweepLock::is_held(folder);
  if (status.live) {
    status.now = std::max(status.now, wall_seconds());
    status.jobs = catalog.jobs();
    status.devices = catalog.devices();
    return status;
  }
  status.progress.state = SweepState::kInterrupted;
  status.progress.note = "its scheduler stopped without warning";
  status.trials[TrialState::kRunning] = 0;
  for (const TrialRecord& trial : catalog.trials_in(TrialState::kRunning)) {
    ++status.trials[present_state(trial, false)];
  }
  return status;
}

}  // namespace rung
