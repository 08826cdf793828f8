#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <map>

#include "base/random.h"
#include "base/yaml/document.h"
#include "scheduler/policy/policy.h"

namespace rung {
namespace {

using CurveOf = std::function<Score(TrialId trial, int epoch)>;

std::shared_ptr<const PolicyPlan> auto_plan(const std::string& keys, PolicyBounds bounds = {}) {
  return parse_policy(YamlDocument::parse("{type: auto, " + keys + "}", "sweep.yaml").root(),
                      bounds);
}

// A sweep on one slot.
struct AutoRace {
  AutoRace(const std::string& keys, int trials, const CurveOf& curve)
      : plan(auto_plan(keys)), policy(plan->start()) {
    for (;;) {
      const Policy::Assignment next = policy->assign({trials - std::ssize(epochs), false});
      if (next.kind == Policy::Assignment::Kind::kWait) return;
      const TrialId id = next.trial < 0 ? std::ssize(epochs) : next.trial;
      policy->on_standing(id, Policy::Standing::kNotWaiting);
      auto decision = Policy::Decision::kContinue;
      while (decision == Policy::Decision::kContinue) {
        epochs[id] = plan->milestone_after(epochs[id]);
        results.push_back({id, epochs[id], curve(id, epochs[id])});
        decision = policy->on_result(results.back());
      }
      paused[id] = decision == Policy::Decision::kPause;
      if (paused[id]) policy->on_standing(id, Policy::Standing::kWaiting);
    }
  }

  std::int64_t reached(int epoch) const {
    return std::ranges::count(results, epoch, &RungResult::epoch);
  }

  std::shared_ptr<const PolicyPlan> plan;
  std::unique_ptr<Policy> policy;
  std::vector<RungResult> results;
  std::map<TrialId, int> epochs;
  std::map<TrialId, bool> paused;
};

double quality(TrialId trial) { return Random(trial).uniform(); }

TrialId best_of_first(int trials) {
  TrialId best = 0;
  for (TrialId trial = 0; trial < trials; ++trial)
    best = quality(trial) < quality(best) ? trial : best;
  return best;
}

Score faithful(TrialId trial, int epoch) { return quality(trial) - epoch; }
Score slow_to_start(TrialId trial, int epoch) {
  return (epoch > 1 ? 1 : -1) * quality(trial) - 9 * epoch;
}

TEST(AutoPolicy, PassesFewWhereRungsAgree) {
  const AutoRace race("max_epochs: 27", 300, faithful);
  EXPECT_LT(race.reached(3), 50);  // ASHA passes over 100.
  EXPECT_EQ(race.epochs.at(best_of_first(300)), 27);
}

TEST(AutoPolicy, OpensARungThatMisleadsAndNoOther) {
  for (const std::string pause : {"true", "false"}) {
    const AutoRace race("max_epochs: 27, pause: " + pause, 300, slow_to_start);
    EXPECT_GT(race.reached(3), 280) << pause;
    EXPECT_LT(race.reached(9), 50) << pause;
    EXPECT_EQ(race.epochs.at(best_of_first(300)), 27) << pause;
  }
}

TEST(AutoPolicy, OpensALaterRungThatMisleads) {
  const auto crossing = [](TrialId trial, int epoch) {
    const double early = quality(trial + 1000), late = quality(trial);
    return (epoch == 1   ? 5 * quality(trial + 2000)
            : epoch == 3 ? early
                         : late - early / 2) -
           9 * epoch;
  };
  const AutoRace race("max_epochs: 27", 300, crossing);
  EXPECT_GT(race.reached(9), race.reached(3) * 2 / 3);
}

TEST(AutoPolicy, StopsTwinsOnceAPairHasProvedToBeSuch) {
  const AutoRace race("max_epochs: 27", 90,
                      [](TrialId trial, int epoch) { return faithful(trial % 9, epoch); });
  for (const auto& [trial, epoch] : race.epochs) EXPECT_LE(epoch, trial < 18 ? 27 : 3) << trial;
  EXPECT_EQ(race.epochs.at(best_of_first(9)), 27);
}

TEST(AutoPolicy, FindsTheBestOfCurvesThatBeginAlike) {
  const auto late_to_part = [](TrialId trial, int epoch) {
    return epoch < 9 ? Score(-epoch)
                     : faithful(std::max<TrialId>(trial, 1), epoch);  // 0 and 1 are twins.
  };
  for (const std::string pause : {"true", "false"}) {
    const AutoRace race("max_epochs: 27, pause: " + pause, 40, late_to_part);
    EXPECT_EQ(race.reached(9), 40) << pause;
    EXPECT_EQ(race.epochs.at(best_of_first(40)), 27) << pause;
  }
}

TEST(AutoPolicy, NeverPassesADivergedTrial) {
  const AutoRace race("max_epochs: 9", 40, [](TrialId trial, int epoch) {
    return trial % 4 == 0 || (trial % 4 == 1 && epoch > 1) ? Score(NAN) : faithful(trial, epoch);
  });
  for (const auto& [trial, epoch] : race.epochs) {
    EXPECT_LE(epoch, trial % 4 == 0 ? 1 : trial % 4 == 1 ? 3 : 9) << trial;
  }
  EXPECT_GT(race.reached(9), 0);
}

TEST(AutoPolicy, TrainsSomeTrialInFullHoweverFewThereAre) {
  for (const int max_epochs : {1, 2, 9, 1'000'000}) {
    for (const int trials : {1, 2, 7}) {
      for (const char* pause : {"true", "false"}) {
        const std::string keys = fmt::format("max_epochs: {}, pause: {}", max_epochs, pause);
        EXPECT_GT(AutoRace(keys, trials, faithful).reached(max_epochs), 0) << keys << trials;
      }
    }
  }
}

TEST(AutoPolicy, TrainsBothEndsOfAFrontInFull) {
  const AutoRace race("max_epochs: 9", 100, [](TrialId trial, int epoch) {
    return Score({quality(trial) - epoch, quality(99 - trial)}, 0);
  });
  EXPECT_EQ(race.epochs.at(best_of_first(100)), 9);
  EXPECT_EQ(race.epochs.at(99 - best_of_first(100)), 9);
}

TEST(AutoPolicy, IsRestoredByItsResultsAndStandings) {
  const auto noisy = [](TrialId trial, int epoch) {
    return quality(trial) + quality(trial * 99 + epoch);
  };
  const AutoRace race("max_epochs: 27", 200, noisy);
  const auto restored = race.plan->start();
  for (const RungResult& result : race.results) restored->on_result(result);
  for (const auto& [trial, paused] : race.paused) {
    if (paused) restored->on_standing(trial, Policy::Standing::kWaiting);
  }
  for (TrialId trial = 200; trial < 300; ++trial) {
    const RungResult result{trial, 1, noisy(trial, 1)};
    ASSERT_EQ(restored->on_result(result), race.policy->on_result(result));
    ASSERT_EQ(restored->assign({1, false}), race.policy->assign({1, false}));
  }
}

TEST(AutoPolicy, JudgesByTheBestRungUnlessTheLastEpochCounts) {
  for (const bool by_last : {false, true}) {
    const auto policy = auto_plan("max_epochs: 9", {.by_last = by_last})->start();
    for (TrialId trial = 0; trial < 15; ++trial) policy->on_result({trial, 1, 1.0 + trial});
    for (TrialId trial = 1; trial < 5; ++trial) policy->on_result({trial, 3, 1.0 + trial / 8.0});
    EXPECT_EQ(policy->on_result({0, 3, 99}),
              by_last ? Policy::Decision::kPause : Policy::Decision::kContinue);
  }
}

TEST(AutoPolicy, TakesAshasKeys) {
  using testing::ElementsAre;
  EXPECT_THAT(auto_plan("max_epochs: 27")->milestones(), ElementsAre(1, 3, 9, 27));
  EXPECT_THAT(auto_plan("min_epochs: 2, reduction_factor: 2")->milestones(),
              ElementsAre(2, 4, 8, 9));
  EXPECT_THAT(auto_plan("rungs: [5], pause: false")->milestones(), ElementsAre(5, 9));
  EXPECT_THROW(auto_plan("pause: true", {.can_pause = false}), FieldError);
}

}  // namespace
}  // namespace rung
