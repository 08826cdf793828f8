#include "scheduler/control/retry_rule.h"

#include <algorithm>

#include "scheduler/control/transitions.h"

namespace rung {
namespace {

// Preemptions use no retry, but a trial that no job lasts long enough for must end some time.
constexpr int kPreemptionsToMention = 3;

}  // namespace

TrialRecord RetryRule::after(TrialRecord trial, const AttemptEnd& end) const {
  switch (end.cause) {
    case Cause::kFinished:
      if (trial.epochs == 0) {
        return failed(trial,
                      "the trainer returned without reporting an epoch; call trial.report "
                      "once in each epoch.");
      }
      return completed(trial);
    case Cause::kError:
      if (!limits.retry_errors) return failed(trial, end.error);
      [[fallthrough]];
    case Cause::kCrash:
    case Cause::kTimeout:
    case Cause::kWorkerLost:
      if (trial.retries >= limits.retries) return failed(trial, end.error);
      notices.add(fmt::format("trial {}: {}; retry {} of {}", trial.id, end.error, ++trial.retries,
                              limits.retries));
      break;
    case Cause::kDamagedCheckpoint:
      notices.add(fmt::format("trial {}: {}; that checkpoint is damaged and was not loaded",
                              trial.id, end.error));
      break;
    case Cause::kPreempted:
      return after_preemption(trial);
    case Cause::kOutOfMemory:
      if (!end.was_crowded) return failed(trial, end.error);
      notices.add(fmt::format(
          "trial {} ran out of memory beside others, and runs again with more room", trial.id));
      break;
    case Cause::kGpuFault:
    case Cause::kInterrupted:
    case Cause::kStorage:
      break;
  }
  return requeued(trial);
}

TrialRecord RetryRule::after_preemption(const TrialRecord& trial) const {
  const auto fruitless =
      std::ranges::count_if(catalog.attempts(trial.id), [&](const AttemptRecord& attempt) {
        return attempt.cause == Cause::kPreempted && attempt.from_epoch == trial.epochs &&
               attempt.started >= run_started;
      });
  if (fruitless < kPreemptionsToMention) return requeued(trial);
  const std::string story = fmt::format(
      "lost its worker {} times in epoch {}; if an epoch takes longer than a job's time limit, "
      "raise that limit or shorten the epochs",
      fruitless, trial.epochs + 1);
  if (fruitless > kPreemptionsToMention + limits.retries) return failed(trial, "it " + story);
  notices.add(fmt::format("trial {} has {}", trial.id, story));
  return requeued(trial);
}

}  // namespace rung
