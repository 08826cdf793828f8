#pragma once

#include "scheduler/scheduler.h"

namespace rung::cli {

// Shows a running sweep on standard error.
class LiveProgress : public SweepObserver {
 public:
  explicit LiveProgress(SweepFolder folder) : folder_(std::move(folder)) {}

  void on_notice(const std::string& text) override;
  void on_tick(const Catalog& catalog) override;

 private:
  SweepFolder folder_;
  double shown_ = 0;
};

}  // namespace rung::cli
