#include "scheduler/placement/ledger.h"

#include <gtest/gtest.h>

namespace rung {
namespace {

// Each trial's epochs take a quarter of a second, however many share the GPU.
TEST(Ledger, DoesNotTakeALateFirstReportForAQuickSecondEpoch) {
  Ledger ledger;
  ledger.add_worker(1, {.gpus = {{.memory = 1000}}});
  const auto start = [&](GroupId group, double now) {
    ledger.on_open(group, {{{1, {{static_cast<int>(group), {0}}}}}});
    ledger.on_ready(group, now);
    ledger.on_start(group, static_cast<TrialId>(group), Json::object(), now);
  };
  const ShareTuner& tuner = ledger.tuner(*ledger.workers().at(1).gpus[0]);
  start(0, 0);
  double now = 0.5;
  ledger.on_epoch(0, 0.47);
  while (tuner.width(now) == 1) {
    ledger.on_epoch(0, now);
    now += 0.25;
  }
  start(1, now - 0.25);
  for (int epoch = 0; epoch < 10; ++epoch, now += 0.25) {
    for (const GroupId group : {0, 1}) ledger.on_epoch(group, now);
  }
  EXPECT_GT(tuner.width(now), 2);
}

TEST(ShareTuner, GoesWideAtOnceOnlyOnAGpuThatOneTrialLeavesMostlyIdle) {
  const auto width_after = [](int in_first_epoch, int in_second) {
    ShareTuner tuner;
    tuner.on_alone(in_first_epoch);
    tuner.on_epoch({.seconds = 3, .cost = 3, .is_first = true});
    tuner.on_alone(in_second);
    tuner.on_epoch({.seconds = 1, .cost = 1});
    return tuner.width(4);
  };
  EXPECT_EQ(width_after(5, 30), 16);
  EXPECT_EQ(width_after(100, 30), 4);
  EXPECT_EQ(width_after(5, 0), 4);  // Not known.
}

}  // namespace
}  // namespace rung
