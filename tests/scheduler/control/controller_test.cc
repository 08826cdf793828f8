#include <gmock/gmock.h>

#include <cmath>

#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

double later_is_worse(TrialId trial, int epoch) { return static_cast<double>(trial) + 1.0 / epoch; }

TEST(Controller, EndsAsTheTableSays) {
  const std::vector<std::pair<std::string, std::string>> table = {
      {"{trials: 1}", "completed@9"},
      {"{trials: 2}", "completed@9 stopped@1"},
      {"{trials: 6}", "completed@9 stopped@3 stopped@1 stopped@1 stopped@1 stopped@1"},
      {"{trials: 2, mode: max}", "stopped@1 completed@9"},
      {"{trials: 2, scheduler: {type: none, max_epochs: 4}}", "completed@4 completed@4"},
      {"{trials: 3, scheduler: {pause: false}}", "completed@9 stopped@1 stopped@1"},
      {"{trials: 5, limits: {total_epochs: 4}}", "paused@2 paused@1 paused@1"},
      {"{trials: 5, scheduler: {target: 0.4}}", "stopped@3 stopped@1 stopped@1"},
      {"{trials: 1, mode: max, scheduler: {type: none, patience: 2}}", "stopped@3"},
  };
  for (const auto& [yaml, states] : table) {
    MemorySweep sweep(yaml);
    sweep.run(later_is_worse);
    EXPECT_EQ(sweep.states(), states) << yaml;
  }
}

TEST(Controller, PoorTrialsStillStopAfterANanOrAnInfinity) {
  MemorySweep sweep("{trials: 6, scheduler: {max_epochs: 3}}");
  sweep.run([](TrialId trial, int epoch) {
    return trial == 0 ? std::nan("") : trial == 1 ? -HUGE_VAL : later_is_worse(trial, epoch);
  });
  EXPECT_EQ(sweep.states(), "stopped@1 stopped@1 completed@3 completed@3 stopped@1 stopped@1");
}

TEST(Controller, ARepeatedReportChangesNothingAndAStaleOneIsRefused) {
  MemorySweep sweep("{trials: 1, scheduler: {type: none}}");
  Controller& controller = *sweep.controller;
  const AttemptId first = controller.launch("slot", 0).attempt;
  const Verdict verdict = controller.on_report(MemorySweep::report({first, 1}, 0.5), 0);
  EXPECT_EQ(controller.on_report(MemorySweep::report({first, 1}, 0.1), 0), verdict);
  controller.on_end({first, Cause::kCrash}, 0);
  EXPECT_EQ(controller.launch("slot", 0).epochs_done(), 1);
  EXPECT_EQ(controller.on_report(MemorySweep::report({first, 2}, 0.1), 0).action,
            Verdict::Action::kRefuse);
  EXPECT_EQ(sweep.catalog.best_epoch(0, "val_loss")->loss, 0.5);
  EXPECT_EQ(controller.progress().epochs, 1);
}

TEST(Controller, OnlyATrialsOwnFaultsUseUpItsRetries) {
  MemorySweep sweep("{trials: 1, limits: {retries: 1}}");
  for (const Cause cause :
       {Cause::kPreempted, Cause::kCrash, Cause::kInterrupted, Cause::kTimeout}) {
    ASSERT_EQ(sweep.states().find("failed"), std::string::npos);
    sweep.controller->on_end({sweep.controller->launch("slot", 0).attempt, cause, "why"}, 0);
  }
  EXPECT_EQ(sweep.states(), "failed@0");
}

TEST(Controller, RetriesAnErrorAsACrashIfAskedTo) {
  MemorySweep sweep("{trials: 1, limits: {retries: 2, retry_errors: true}}");
  for (const Cause cause : {Cause::kError, Cause::kCrash, Cause::kError}) {
    ASSERT_EQ(sweep.states().find("failed"), std::string::npos);
    sweep.controller->on_end({sweep.controller->launch("slot", 0).attempt, cause, "why"}, 0);
  }
  EXPECT_EQ(sweep.states(), "failed@0");
}

TEST(Controller, MentionsAndThenFailsATrialThatIsPreemptedAgainAndAgainInOneEpoch) {
  MemorySweep sweep("{trials: 1, scheduler: {type: none, max_epochs: 9}}");
  const auto preempt = [&](bool after_an_epoch) {
    const Launch launch = sweep.controller->launch("slot", 0);
    if (after_an_epoch) {
      sweep.controller->on_report(
          MemorySweep::report({launch.attempt, launch.epochs_done() + 1}, 1), 0);
    }
    sweep.controller->on_end({launch.attempt, Cause::kPreempted}, 0);
    return texts_of(sweep.controller->commit(0).notices);
  };
  for (const bool after_an_epoch : {false, false, true, true, true, false, false}) {
    EXPECT_THAT(preempt(after_an_epoch), testing::IsEmpty());
  }
  EXPECT_THAT(preempt(false), testing::ElementsAre(testing::HasSubstr("3 times in epoch 4")));
  preempt(false);
  preempt(false);
  EXPECT_EQ(sweep.states(), "paused@3");
  EXPECT_THAT(preempt(false), testing::ElementsAre(testing::HasSubstr("time limit")));
  EXPECT_EQ(sweep.states(), "failed@3");
}

TEST(Controller, SuggestsThePauseCheckOnceWhenAPromotedTrialJumps) {
  const std::vector<std::pair<std::vector<double>, int>> table = {
      {{1.0, 0.6, 0.5, 0.95}, 1}, {{1.0, 0.6, 0.5, 0.55}, 0}, {{1.0, 0.3, 0.6, 0.9}, 0}};
  for (const auto& [losses, expected] : table) {
    MemorySweep sweep("{trials: 2, command: [train], scheduler: {type: none}}");
    Controller& controller = *sweep.controller;
    for (int trial = 0; trial < 2; ++trial) {
      AttemptId attempt = controller.launch("slot", 0).attempt;
      for (int epoch = 1; epoch <= 4; ++epoch) {
        if (epoch == 4) {
          controller.on_end({attempt, Cause::kPreempted}, 0);
          attempt = controller.launch("slot", 0).attempt;
        }
        controller.on_report(MemorySweep::report({attempt, epoch}, losses[epoch - 1]), 0);
      }
    }
    const auto notices = texts_of(controller.commit(0).notices);
    EXPECT_EQ(notices.size(), expected) << losses.back();
    EXPECT_THAT(notices, testing::Each(testing::HasSubstr("rung check FILE --pause")));
  }
}

TEST(Controller, PassesOnEachOfATrainersWarningsOnce) {
  MemorySweep sweep("{trials: 1}");
  const AttemptId attempt = sweep.controller->launch("slot", 0).attempt;
  for (const int epoch : {1, 2}) {
    Report report = MemorySweep::report({attempt, epoch}, 1);
    report.warnings = {"it drifts"};
    sweep.controller->on_report(report, 0);
  }
  EXPECT_THAT(texts_of(sweep.controller->commit(0).notices),
              testing::ElementsAre("trial 0: it drifts"));
}

TEST(Controller, ARequestAddsNoRungResultAndLeavesTheRestAlone) {
  MemorySweep sweep("{trials: 2}");
  sweep.run(later_is_worse);
  const std::map<int, std::int64_t> results = {{1, 2}, {3, 1}, {9, 1}};
  EXPECT_EQ(sweep.catalog.rung_counts(), results);
  sweep.restart({.commands = {TrainFurther{1, 12}}});
  sweep.run(later_is_worse);
  EXPECT_EQ(sweep.states(), "completed@9 completed@12");
  EXPECT_EQ(sweep.catalog.rung_counts(), results);
  EXPECT_EQ(sweep.catalog.progress().state, SweepState::kFinished);
}

TEST(Controller, APrunedTrialThatIsPromotedAfterAllRetrainsFromTheStart) {
  MemorySweep sweep("{trials: 6, scheduler: {max_epochs: 3}, checkpoints: {keep_trials: 1}}");
  sweep.run(later_is_worse);
  EXPECT_EQ(sweep.catalog.report(1, 1)->id.attempt.number, 2);
  EXPECT_EQ(sweep.catalog.rung_counts().at(1), 6);
  EXPECT_THAT(sweep.catalog.trials_with_checkpoints(), testing::ElementsAre(0));
}

TEST(Controller, NeverPrunesWhatARunningOrPromotableTrialNeeds) {
  MemorySweep sweep("{trials: 9, scheduler: {reduction_factor: 2}, checkpoints: {keep_trials: 1}}");
  Controller& controller = *sweep.controller;
  std::vector<AttemptId> attempts;
  while (attempts.size() < 6) attempts.push_back(controller.launch("slot", 0).attempt);
  // Trial 2 leads when it reports, and runs on. Trials 0 and 1 pause, and become promotable.
  for (const auto& [trial, loss] :
       {std::pair(0, 0.2), {1, 0.3}, {2, 0.1}, {3, 0.7}, {4, 0.8}, {5, 0.9}}) {
    controller.on_report(MemorySweep::report({attempts[trial], 1}, loss), 0);
  }
  controller.commit(0);
  EXPECT_THAT(sweep.catalog.trials_with_checkpoints(), testing::ElementsAre(0, 1, 2));
}

TEST(Controller, KeepsTheWeightsOfWhoeverWinsIfTheLeadersLastEpochIsBad) {
  for (const char* limit : {"keep_trials: 1", "max_size: 1kB"}) {
    MemorySweep sweep(fmt::format(
        "{{trials: 2, space: {{x: {{uniform: [0, 1]}}}}, rank_by: last, checkpoints: {{{}}}, "
        "scheduler: {{max_epochs: 4, min_epochs: 2, pause: false}}}}",
        limit));
    Controller& controller = *sweep.controller;
    const AttemptId leader = controller.launch("a", 0).attempt;
    const AttemptId other = controller.launch("b", 0).attempt;
    const auto report = [&](AttemptId attempt, int epoch, double loss) {
      controller.on_report({{attempt, epoch}, {{"val_loss", loss}}, {{kWeightsFile, 1000}}}, 0);
      controller.commit(0);
    };
    for (const int epoch : {1, 2, 3}) report(leader, epoch, 0.1);
    for (const int epoch : {1, 2}) report(other, epoch, 0.6);
    controller.on_end({other}, 0);
    report(leader, 4, std::nan(""));
    EXPECT_THAT(sweep.catalog.trials_with_checkpoints(), testing::ElementsAre(other.trial))
        << limit;
  }
}

}  // namespace
}  // namespace rung
