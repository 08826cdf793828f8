#include <gmock/gmock.h>

#include "scheduler/progress/forecast.h"
#include "scheduler/progress/slow_trials.h"
#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

SweepStatus status_of(MemorySweep& sweep, bool live) {
  sweep.controller->commit(0);
  return {.live = live,
          .progress = sweep.catalog.progress(),
          .rung_counts = sweep.catalog.rung_counts()};
}

// Epoch e ends at 10 e seconds.
AttemptId train(MemorySweep& sweep, int epochs, bool last = false) {
  const AttemptId attempt = sweep.controller->launch("slot", 0).attempt;
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    Report report = MemorySweep::report({attempt, epoch}, 1);
    report.last = last && epoch == epochs;
    sweep.controller->on_report(report, 10.0 * epoch);
  }
  return attempt;
}

TEST(Forecast, CountsWhatInterruptedTrialsStillHaveToTrain) {
  MemorySweep sweep("{trials: 2, scheduler: {type: none, max_epochs: 30}}");
  train(sweep, 7);
  train(sweep, 7);
  sweep.controller->halt(SweepState::kInterrupted, "");
  sweep.finish();
  EXPECT_DOUBLE_EQ(forecast(sweep.catalog, sweep.spec, status_of(sweep, false)).done, 14.0 / 60);
}

TEST(Forecast, LearnsThatTrialsEndAfterOneReport) {
  for (const std::string type : {"none", "asha"}) {
    MemorySweep sweep("{trials: 10, scheduler: {type: " + type + "}}");
    for (int trial = 0; trial < 4; ++trial) sweep.controller->on_end({train(sweep, 1, true)}, 0);
    EXPECT_DOUBLE_EQ(forecast(sweep.catalog, sweep.spec, status_of(sweep, false)).done, 0.4);
  }
}

TEST(SlowTrials, AreFarSlowerThanBeforeOrStuckAfterTheirLoop) {
  MemorySweep sweep("{trials: 3, scheduler: {type: none, max_epochs: 4}}");
  train(sweep, 3);
  train(sweep, 4);
  train(sweep, 0);
  const auto at = [&](double now) {
    std::vector<std::string> lines;
    SweepStatus status = status_of(sweep, true);
    status.now = now;
    for (const SlowTrial& slow : find_slow_trials(sweep.catalog, status)) {
      lines.push_back(describe(slow, {}));
    }
    return lines;
  };
  EXPECT_THAT(at(60), testing::IsEmpty());
  EXPECT_THAT(at(85),
              testing::ElementsAre(
                  "trial 0 is slow: epoch 4 has taken 55.0 s, where its earlier ones took 10.0 s",
                  "trial 1 may be stuck: its loop ended 45.0 s ago, and it still holds its slot"));
}

}  // namespace
}  // namespace rung
