#pragma once

#include "scheduler/service/scheduler.h"
#include "scheduler/setup/new_sweep.h"

namespace rung {

// Where two runs of one configuration first differ.
struct Divergence {
  int epoch = 0;
  std::string detail;  // "val_loss is 0.52 against 0.47".
};

struct PauseCheck {
  enum class Outcome { kExact, kNotRepeatable, kChangedByPause, kInterrupted };

  Outcome outcome = Outcome::kExact;
  int epochs = 0;
  bool saves_checkpoints = false;
  Divergence divergence;
  std::vector<std::string> unsaved;  // What the trainer holds outside its checkpoint.
  std::vector<std::string> ignored;  // Metrics, such as times, that differ between any two runs.
};

// Trains the sweep's first configuration straight, again, and with a pause and a new process after
// every epoch, and compares their metrics and final weights. Leaves nothing on disk. `on_notice` is
// told of each stage. Throws Error if the trial fails without any pause.
PauseCheck check_pauses(const NewSweep& sweep, std::optional<int> epochs,
                        const WorkerSupply& workers,
                        const std::function<void(const std::string&)>& on_notice);

}  // namespace rung
