#pragma once

#include "scheduler/control/events.h"
#include "scheduler/control/notice_queue.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// Says whether a trial is done, has failed or runs again, when an attempt ends before it was told
// to.
struct RetryRule {
  const SweepSpec::Limits& limits;
  const Catalog& catalog;
  NoticeQueue& notices;
  double run_started = 0;

  // The catalog must already have the attempt's end.
  TrialRecord after(TrialRecord trial, const AttemptEnd& end) const;
  TrialRecord after_preemption(const TrialRecord& trial) const;
};

}  // namespace rung
