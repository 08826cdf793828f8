#pragma once

#include "dashboard/results.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// What the page asks about one sweep; page/sweep.js reads it. No answer holds an absolute path of
// its own making, or anything from a file that lies outside the sweep folder.
class SweepAnswers {
 public:
  // Both must outlive it.
  SweepAnswers(const OpenSweep& sweep, const SweepResults& results);

  // Progress, settings and parameters. Cheap.
  Json status() const;
  // The status, with the best value and its `improvements`, for comparing sweeps.
  Json summary() const;
  // JSON text of history_json, with the `contenders` and the parameters that trials `asked` for.
  std::string history() const;
  // A trial's result, its checkpoints, and the ends of its latest logs.
  Json trial(TrialId id) const;

  // JSON text of every answer. Only the leaders' results are in it, and only the logs of the best
  // trials and of the first failures.
  std::string all() const;

 private:
  // In the order of `rung best`, {trials, value}; with a `maturity` until that is full, and with
  // repeats their `mean` and `deviation`.
  Json contenders() const;
  // Each is [reports so far, epochs or steps trained so far, value].
  Json improvements() const;
  Json checkpoints(TrialId id) const;
  // {logs, before_error}: the latter is the FailureOutput of the trial's latest error.
  Json output(TrialId id, std::size_t bytes_each) const;
  // What the rank that failed had printed by then.
  std::string printed_before_end(const AttemptRecord& attempt) const;

  const OpenSweep& sweep_;
  const Catalog& catalog_;
  const SweepResults& results_;
  SweepSpec spec_;
};

}  // namespace rung
