#pragma once

#include "base/json.h"
#include "scheduler/service/scheduler.h"
#include "scheduler/setup/new_sweep.h"

namespace rung {

// What one run of the trial came to.
struct Rehearsal : SweepObserver {
  void on_notice(const Notice& notice) override {
    if (!notice.text.empty()) notices.push_back(notice.text);
  }
  void on_tick() override {}
  void on_unsaved_state(const std::vector<std::string>& things) override { unsaved = things; }

  bool interrupted = false;
  std::string error;
  std::vector<Metrics> epochs;
  Json notes;
  std::map<int, std::vector<std::string>> files;  // Of the checkpoints that were left, by epoch.
  std::optional<Path> final_weights;
  std::vector<std::string> notices;
  std::vector<std::string> unsaved;
};

// A folder for rehearsals that the sweep's workers can see. It goes with the last copy of the
// pointer.
std::shared_ptr<const Path> rehearsal_room(const NewSweep& sweep, const WorkerSupply& workers);

// Trains the sweep's first configuration in `folder` up to the last milestone, in a new process
// after each one before. Throws Error if that stops the sweep.
Rehearsal rehearse(const NewSweep& sweep, const SweepFolder& folder, std::vector<int> milestones,
                   const WorkerSupply& workers);

}  // namespace rung
