// Which failures end a sweep, which cost only their trial, and which are put down to a slot.

#include <gmock/gmock.h>

#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

// Slots in step, in which a failure takes one tick and an epoch takes five.
class FailingSweep : public MemorySweep {
 public:
  using Fails = std::function<bool(const Launch&, int slot)>;

  FailingSweep(const std::string& yaml, int slots, const Fails& fails)
      : MemorySweep(yaml + "\nscheduler: {type: none, max_epochs: 2}") {
    std::vector<std::optional<Job>> jobs(slots);
    for (int tick = 0; !controller->is_over() && !controller->is_halted(); ++tick) {
      if (tick == 10'000) throw Error("the sweep makes no progress");
      for (int slot = 0; slot < slots; ++slot) step(slot, jobs[slot], fails);
      std::ranges::move(texts_of(controller->commit(0).notices), std::back_inserter(notices));
    }
    finish();
  }

  std::int64_t count(TrialState state) const { return catalog.trials_by_state().at(state); }

  std::vector<std::string> notices;

 private:
  struct Job {
    Launch launch;
    int ticks = 0;
  };

  void step(int slot, std::optional<Job>& job, const Fails& fails) {
    const std::string name = std::to_string(slot);
    if (!job) {
      if (controller->launchable() == 0 || controller->slot_health().is_set_aside(name)) return;
      job = Job{controller->launch(name, 0)};
      return;
    }
    const AttemptId attempt = job->launch.attempt;
    const int ticks = ++job->ticks;
    if (fails(job->launch, slot)) {
      controller->on_end({attempt, Cause::kError, "it went wrong"}, 0);
      job.reset();
    } else if (ticks % 5 == 0 && controller->on_report(report({attempt, ticks / 5}, 1), 0).action !=
                                     Verdict::Action::kContinue) {
      controller->on_end({attempt}, 0);
      job.reset();
    }
  }
};

constexpr const char* kGrid = "search: grid\nspace: {a: {choice: [0, 1]}, b: {int: [1, 8]}}";

TEST(CommonFault, EarlyFailuresDoNotStopASweepWhileAnotherTrialIsOnItsWay) {
  const FailingSweep sweep("trials: 12", 8,
                           [](const Launch& launch, int) { return launch.attempt.trial < 6; });
  EXPECT_EQ(sweep.catalog.progress().state, SweepState::kFinished);
  EXPECT_EQ(sweep.count(TrialState::kCompleted), 6);
}

TEST(CommonFault, AGridGetsPastABadFirstValue) {
  for (const int slots : {1, 3}) {
    const FailingSweep sweep(kGrid, slots,
                             [](const Launch& launch, int) { return launch.config["a"] == 0; });
    EXPECT_EQ(sweep.count(TrialState::kFailed), 8);
    EXPECT_EQ(sweep.count(TrialState::kCompleted), 8);
  }
}

TEST(CommonFault, ASweepStopsOnceNoValueCanBeToBlame) {
  const auto always = [](const Launch&, int) { return true; };
  for (const auto& [yaml, failures] : {std::pair("trials: 50", 4), {kGrid, 9}}) {
    const FailingSweep sweep(yaml, 1, always);
    EXPECT_EQ(sweep.count(TrialState::kFailed), failures);
    EXPECT_THAT(sweep.catalog.progress().note, HasSubstr("all failed the same way: it went wrong"));
  }
  EXPECT_LE(FailingSweep("trials: 50", 4, always).catalog.trial_count(), 12);
}

TEST(SlotHealth, BadSlotsAreSetAsideAndCostNoTrial) {
  for (const int bad_slots : {1, 2, 3}) {
    const FailingSweep sweep("trials: 20", 4,
                             [&](const Launch&, int slot) { return slot < bad_slots; });
    EXPECT_EQ(sweep.count(TrialState::kCompleted), 20) << bad_slots;
    EXPECT_THAT(sweep.notices, Contains(HasSubstr("is set aside")).Times(bad_slots));
    EXPECT_FALSE(sweep.controller->slot_health().is_set_aside("3"));
  }
}

TEST(SlotHealth, ASlotThatBreaksMidwayIsSetAsideToo) {
  const FailingSweep sweep("trials: 20", 2, [](const Launch& launch, int slot) {
    return slot == 1 && launch.attempt.trial > 5;
  });
  EXPECT_EQ(sweep.count(TrialState::kCompleted), 20);
  EXPECT_THAT(sweep.notices, Contains(HasSubstr("slot 1 is set aside")));
}

TEST(SlotHealth, ARunOfBadConfigurationsClearsTheSlotThatDrewThem) {
  const FailingSweep sweep("trials: 20", 2, [](const Launch& launch, int) {
    return launch.attempt.trial >= 1 && launch.attempt.trial <= 6;
  });
  EXPECT_EQ(sweep.count(TrialState::kFailed), 6);
  EXPECT_THAT(sweep.notices, Contains(HasSubstr("whether the slot is at fault")));
  EXPECT_THAT(sweep.notices, Not(Contains(HasSubstr("is set aside"))));
  EXPECT_FALSE(sweep.controller->slot_health().is_set_aside("1"));
}

}  // namespace
}  // namespace rung
