#include <gmock/gmock.h>

#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

constexpr const char* kFour = R"({space: {lr: {loguniform: [1e-3, 1]}},
    scheduler: {type: pbt, population: 4, every: 2, max_epochs: 6, mutate: [lr]}})";

TEST(Population, TheBestsChildReplacesTheWorst) {
  MemorySweep sweep(kFour);
  sweep.run([](TrialId trial, int) { return std::abs(static_cast<double>(trial) - 2.1); });
  EXPECT_EQ(sweep.states(), "stopped@2 completed@6 completed@6 completed@6 stopped@4 completed@6");
  EXPECT_EQ(sweep.catalog.origin(4), (Origin{4, 0, 2, 2}));
  EXPECT_EQ(sweep.catalog.origin(5), (Origin{5, 0, 2, 4}));
  EXPECT_NE(sweep.catalog.config(4), sweep.catalog.config(2));
  EXPECT_EQ(sweep.catalog.progress().epochs, 4 * 6);
}

TEST(Population, NoneThatTiesWithTheBestIsReplaced) {
  MemorySweep sweep(kFour);
  sweep.run([](TrialId trial, int epoch) { return epoch > 2 && trial == 0 ? 2.0 : 1.0; });
  EXPECT_EQ(sweep.states(), "stopped@4 completed@6 completed@6 completed@6 completed@6");
}

TEST(Population, ChildrenMakeUpForThoseThatDiverge) {
  MemorySweep sweep(kFour);
  sweep.run([](TrialId trial, int) { return trial < 3 ? std::nan("") : 1.0; });
  EXPECT_EQ(sweep.catalog.trials_by_state().at(TrialState::kCompleted), 4);
  for (const TrialId child : {4, 5, 6}) EXPECT_EQ(sweep.catalog.origin(child).parent, 3);
}

TEST(Population, AParentKeepsTheCheckpointThatItsChildIsYetToLoad) {
  MemorySweep sweep(kFour);
  const auto train = [&](const Launch& launch) {
    const TrialId trial = launch.attempt.trial;
    for (int epoch = launch.epochs_done() + 1; epoch <= launch.until; ++epoch) {
      sweep.controller->on_report(
          MemorySweep::report({launch.attempt, epoch}, static_cast<double>(trial - epoch)), 0);
    }
    sweep.controller->on_end({launch.attempt}, 0);
    sweep.controller->commit(0);
  };
  for (int founder = 0; founder < 4; ++founder) train(sweep.controller->launch("slot", 0));
  const Launch first = sweep.controller->launch("slot", 0);
  train(sweep.controller->launch("other", 0));
  EXPECT_EQ(sweep.catalog.checkpoints(0).size(), 2);

  sweep.restart();
  const Launch again = sweep.controller->launch("slot", 0);
  EXPECT_EQ(again.attempt, (AttemptId{4, 2}));
  EXPECT_EQ(again.resume.value_or(CheckpointRecord()).id, (CheckpointId{{0, 1}, 2}));
  EXPECT_EQ(again.config, first.config);
  train(again);
  EXPECT_EQ(sweep.catalog.checkpoints(0).size(), 1);
}

}  // namespace
}  // namespace rung
