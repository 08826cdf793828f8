#pragma once

#include <atomic>

#include "base/background_thread.h"
#include "cli/render/display.h"
#include "scheduler/service/scheduler.h"

namespace rung::cli {

// Shows a running sweep on standard error. All reading and drawing happens on a thread of its own,
// so neither a huge catalog nor a stalled terminal holds up the scheduler. Destroying it prints the
// notices that are still waiting.
class LiveProgress : public SweepObserver {
 public:
  explicit LiveProgress(SweepFolder folder) : display_(std::move(folder), stderr) {}

  void on_notice(const Notice& notice) override;
  void on_tick() override;

 private:
  ProgressDisplay display_;
  std::atomic<double> due_ = 0;
  BackgroundThread thread_;
};

}  // namespace rung::cli
