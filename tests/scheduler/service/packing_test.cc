// Whole sweeps on simulated GPUs, in simulated time. The four workloads' rates are those that were
// measured on an H100; see docs/performance.md.

#include <gmock/gmock.h>

#include "tests/scheduler/service/simulated_sweep.h"

namespace rung {
namespace {

using testing::Contains;
using testing::HasSubstr;

struct Workload {
  std::string name;
  Rates rates;
  double steps = 0;

  SimulatedProgram program() const {
    return {.rates = rates,
            .behaviour = [steps = steps](const Json&) { return Behaviour{steps, 1.5}; }};
  }
};

// The MLP's rate with four processes under MPS was not measured, and is taken to be as without.
const Workload kMlp{"mlp", {{962, 3745, 7389}, {962, 3745, 18307}}, 420};
const Workload kResnet{"resnet", {{123, 189, 193}, {123, 416, 538}}, 100};
const Workload kTransformer{"transformer", {{127, 520, 594}, {127, 510, 1542}}, 100};
const Workload kLora{"lora", {{48, 200, 199}, {48, 195, 327}}, 50};

std::string straight(int trials, int epochs, const std::string& more = "") {
  return fmt::format("trials: {}\nscheduler: {{type: none, max_epochs: {}}}\n{}", trials, epochs,
                     more);
}

// The most trials at once on the first worker.
int widest(SimulatedSweep& sweep, double from = 0) {
  int most = 0;
  sweep.run_to_end(
      0.05, [&] { most = std::max(most, sweep.now >= from ? sweep.workers[0]->trials() : 0); });
  return most;
}

TEST(Packing, IsQuickEnoughForASweepOfHalfAMinute) {
  const auto seconds = [](const std::string& resources) {
    const double taken =
        SimulatedSweep(straight(16, 6, resources), kTransformer.program()).run_to_end();
    testing::Test::RecordProperty(resources, fmt::format("{:.1f}", taken));
    return taken;
  };
  const double alone = seconds("resources: {gpus: 1}"), by_default = seconds("");
  const double by_hand = seconds("resources: {gpus: 0.0625, mps: false}");
  // The simulation is true to the real sweeps, which took 117 s and 29.5 s.
  EXPECT_NEAR(alone, 117, 5);
  EXPECT_NEAR(by_hand, 29.5, 3);
  EXPECT_LT(by_default, 25);
  EXPECT_LT(by_default, std::min(alone / 4.5, by_hand));
}

TEST(Packing, GetsMostOfWhatSharingGivesInALongSweep) {
  for (const Workload& workload : {kMlp, kResnet, kTransformer, kLora}) {
    for (const bool mps : {true, false}) {
      // At best, about five minutes of training.
      Workload longer = workload;
      longer.steps = 300 * workload.rates.at(16, mps) / (64 * 20);
      SimulatedSweep sweep(straight(64, 20), longer.program(), {{.mps = mps}});
      const double share = 300 / sweep.run_to_end(0.05);
      RecordProperty(fmt::format("{} {}", workload.name, mps), fmt::format("{:.2f}", share));
      EXPECT_GT(share, 0.85) << workload.name << " with MPS " << mps;
    }
  }
}

TEST(Packing, CostsLittleWhereOneTrialFillsTheGpu) {
  for (const auto& [loss, steps] : {std::pair(0., 200.), {0.05, 40.}, {0.05, 200.}, {0.05, 800.}}) {
    const std::array rates = {20., 20 * (1 - loss), 20 * (1 - 2 * loss)};
    const SimulatedProgram program = Workload{"", {rates, rates}, steps}.program();
    const double alone =
        SimulatedSweep(straight(16, 6, "resources: {gpus: 1}"), program).run_to_end(steps / 1000);
    const double by_default = SimulatedSweep(straight(16, 6), program).run_to_end(steps / 1000);
    RecordProperty(fmt::format("{} {}", loss, steps), fmt::format("{:.3f}", by_default / alone));
    EXPECT_LT(by_default, 1.05 * alone) << loss << ' ' << steps;
  }
}

TEST(Packing, BacksOffWhereSharingIsSlower) {
  const std::array rates = {20., 14., 8.};
  SimulatedSweep sweep(straight(14, 6), Workload{"", {rates, rates}, 200}.program());
  std::set<Bottleneck> reasons;
  int late = 0;
  sweep.run_to_end(0.25, [&] {
    if (sweep.catalog.trial_count() < 10 || sweep.catalog.trial_count() > 13) return;
    late = std::max(late, sweep.workers[0]->trials());
    reasons.insert(sweep.dispatcher->devices().at(0).bottleneck);
  });
  EXPECT_EQ(late, 1);
  EXPECT_THAT(reasons, Contains(Bottleneck::kThroughput));
}

TEST(Packing, IsNotMisledByConfigurationsOfUnlikeSpeed) {
  SimulatedProgram program = kTransformer.program();
  program.behaviour = [](const Json& config) { return Behaviour{config.at("steps")}; };
  for (int seed = 0; seed < 4; ++seed) {
    for (const int epochs : {1, 6}) {
      const std::string space =
          fmt::format("seed: {}\nspace: {{steps: {{loguniform: [50, 1000]}}}}", seed);
      SimulatedSweep sweep(straight(64, epochs, space), program);
      EXPECT_EQ(widest(sweep), 16) << "seed " << seed << ", " << epochs << " epochs";
    }
  }
}

TEST(Packing, DoesNotWaitForALongFirstEpoch) {
  Workload workload = kTransformer;
  workload.steps = 127 * 300;
  SimulatedSweep sweep(straight(8, 1), workload.program());
  while (sweep.now < 45) sweep.step(0.1);
  EXPECT_EQ(sweep.workers[0]->trials(), 4);
}

TEST(Packing, RunsAProgramThatUsesNoGpuOnEveryCpuOfEveryHost) {
  SimulatedProgram program{.seconds_to_import = 1};
  program.behaviour = [](const Json&) { return Behaviour{.steps = 2, .gpu_memory = 0}; };
  SimulatedSweep sweep(straight(40, 9), program, {{}, {.cpus = 8, .gpus = {}}});
  while (sweep.now < 7) sweep.step(0.05);
  EXPECT_EQ(sweep.workers[0]->trials(), 16);
  EXPECT_EQ(sweep.workers[1]->trials(), 8);
}

TEST(Packing, KeepsAProgramThatUsesAGpuFromHostsWithout) {
  SimulatedSweep sweep(straight(40, 6), kTransformer.program(), {{.cpus = 8, .gpus = {}}, {}});
  EXPECT_EQ(widest(sweep), 0);
}

TEST(Packing, RunsSmallConfigurationsBesideALargeOne) {
  SimulatedProgram program = kTransformer.program();
  program.behaviour = [](const Json& config) {
    return Behaviour{.steps = 300, .gpu_memory = config.at("width") == 1024 ? 50. : 3.};
  };
  const std::string space = "space: {lr: {uniform: [0, 1]}, width: {choice: [64, 128, 256, 1024]}}";
  SimulatedSweep sweep(straight(64, 6, space), program);
  int beside_large = 0;
  sweep.run_to_end(0.05, [&] {
    const auto running = sweep.catalog.trials_in(TrialState::kRunning);
    const bool has_large = std::ranges::any_of(running, [&](const TrialRecord& trial) {
      return sweep.catalog.config(trial.id).at("width") == 1024;
    });
    if (has_large && sweep.catalog.trial_count() > 32)
      beside_large = std::max(beside_large, static_cast<int>(running.size()) - 1);
  });
  EXPECT_GE(beside_large, 4);
  EXPECT_EQ(sweep.catalog.trials_by_state().at(TrialState::kCompleted), 64);
  EXPECT_LE(sweep.count_of(Cause::kOutOfMemory), 4) << "only before any large one was known";
}

TEST(Packing, StartsNoMoreCopiesThanTheHostHasMemoryFor) {
  SimulatedProgram program;
  program.behaviour = [](const Json&) {
    return Behaviour{.steps = 3, .gpu_memory = 0, .memory = 12};
  };
  SimulatedSweep sweep(straight(64, 3), program, {{.cpus = 64, .memory = 256, .gpus = {}}});
  EXPECT_THAT(widest(sweep), testing::AllOf(testing::Ge(18), testing::Le(21)));
  EXPECT_EQ(sweep.count_of(Cause::kOutOfMemory), 0);
}

TEST(Packing, ClosesWarmProcessesWhoseMemoryATrialNeeds) {
  SimulatedProgram program = kTransformer.program();
  program.behaviour = [](const Json& config) { return Behaviour{.gpu_memory = config.at("gib")}; };
  std::string space = "space: {gib: {uniform: [1, 80]}}\nstart_with: [";
  for (int i = 0; i < 24; ++i) space += fmt::format("{{gib: 1.{:02}}}, ", i);
  SimulatedSweep sweep(straight(25, 6, space + "{gib: 78}]"), program);
  sweep.run_to_end(0.05);
  EXPECT_EQ(sweep.catalog.trial(24).state, TrialState::kCompleted);
}

TEST(Packing, MovesATrialThatIsTooLargeForOneGpuToALargerOne) {
  SimulatedProgram program = kTransformer.program();
  program.behaviour = [](const Json&) { return Behaviour{.gpu_memory = 30}; };
  SimulatedSweep sweep(straight(6, 2, "resources: {gpus: 1}"), program, {{.gpus = {16, 79}}});
  sweep.run_to_end(0.05);
  EXPECT_EQ(sweep.catalog.trials_by_state().at(TrialState::kCompleted), 6);
}

TEST(Packing, FailsATrialThatNoGpuOfItsRanksCouldHold) {
  SimulatedProgram program = kTransformer.program();
  program.behaviour = [](const Json&) { return Behaviour{.gpu_memory = 16}; };
  SimulatedSweep sweep(straight(1, 2, "resources: {ranks: 2}"), program, {{.gpus = {24, 12}}});
  sweep.run_to_end(0.2);
  EXPECT_EQ(sweep.states(), "failed@0");
}

TEST(Packing, FinishesBesideADesktopAlthoughManyTrialsAreTooLarge) {
  SimulatedProgram program = kTransformer.program();
  program.behaviour = [](const Json& config) { return Behaviour{.gpu_memory = config.at("gib")}; };
  SimulatedSweep sweep(straight(40, 2, "space: {gib: {choice: [2, 200]}}"), program);
  sweep.workers[0]->others = {5};
  sweep.run_to_end(0.2);
  EXPECT_EQ(sweep.catalog.progress().state, SweepState::kFinished);
  for (const TrialRecord& trial : sweep.catalog.trials()) {
    EXPECT_EQ(trial.state == TrialState::kFailed, sweep.catalog.config(trial.id).at("gib") == 200);
  }
}

TEST(Packing, DoesNotHoldUpAProgramThatUsesNoGpuForAFullOne) {
  SimulatedProgram program;
  program.behaviour = [](const Json&) { return Behaviour{.steps = 1000, .gpu_memory = 0}; };
  SimulatedSweep sweep(straight(16, 1), program);
  sweep.workers[0]->others = {78.5};
  while (sweep.now < 45) sweep.step(0.1);
  EXPECT_EQ(sweep.workers[0]->trials(), 16);
}

TEST(Packing, GivesMpsNoMoreClientsThanItTakes) {
  SimulatedSweep sweep(straight(64, 200, "resources: {gpus: 0.015625}"), kMlp.program(),
                       {{.cpus = 64, .memory = 4096}});
  for (int turn = 0; turn < 20; ++turn) sweep.step(1);
  EXPECT_EQ(sweep.workers[0]->mps_clients(), 48);
}

TEST(Packing, StopsResumablyIfOthersNeverLeaveRoom) {
  SimulatedProgram program = kTransformer.program();
  program.behaviour = [](const Json&) { return Behaviour{.gpu_memory = 30}; };
  SimulatedSweep sweep(straight(3, 2), program);
  sweep.workers[0]->others = {60};
  EXPECT_GT(sweep.run_to_end(0.2), 600);
  EXPECT_EQ(sweep.catalog.progress().state, SweepState::kLimited);
  EXPECT_EQ(sweep.catalog.trials_by_state().at(TrialState::kFailed), 0);
  EXPECT_THAT(sweep.notices, Contains(HasSubstr("waiting for them")));
}

}  // namespace
}  // namespace rung
