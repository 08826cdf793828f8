#pragma once

#include "storage/catalog/records.h"

// A trial as it is after some change of state.

namespace rung {

inline TrialRecord requeued(TrialRecord trial) {
  trial.state = trial.epochs > 0 ? TrialState::kPaused : TrialState::kPending;
  trial.reason = StopReason::kNone;
  return trial;
}

// Requeued, with its failures forgotten.
inline TrialRecord retried(TrialRecord trial) {
  trial.retries = 0;
  trial.error.clear();
  return requeued(trial);
}

inline TrialRecord stopped(TrialRecord trial, StopReason reason) {
  trial.state = TrialState::kStopped;
  trial.reason = reason;
  return trial;
}

inline TrialRecord completed(TrialRecord trial) {
  trial.state = TrialState::kCompleted;
  trial.reason = StopReason::kNone;
  return trial;
}

inline TrialRecord failed(TrialRecord trial, const std::string& error) {
  trial.state = TrialState::kFailed;
  trial.error = error;
  return trial;
}

}  // namespace rung
