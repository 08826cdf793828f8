#include "scheduler/simulation/estimate.h"

#include <gmock/gmock.h>

#include "base/random.h"
#include "scheduler/simulation/simulator.h"

namespace rung {
namespace {

auto plan_of(const Json& section) { return parse_policy(Field(section)); }

TEST(CostEstimate, IsExactWhereNothingIsLeftToChance) {
  EXPECT_EQ(estimate_cost(plan_of({{"type", "none"}}), 32).epochs, 32 * 9);
  EXPECT_EQ(estimate_cost(plan_of({{"type", "asha"}}), 1).epochs, 9);
  EXPECT_THAT(estimate_cost(plan_of({{"type", "asha"}}), 2).trials, testing::ElementsAre(2, 1, 1));
}

TEST(CostEstimate, TakesAHugeSweepToPromoteTheExactShare) {
  EXPECT_EQ(estimate_cost(plan_of({{"type", "asha"}}), 900'000'000).epochs, 2'100'000'000);
}

TEST(CostEstimate, IsNearWhatTheControllerTrains) {
  Recording recording{.metrics = {"val_loss"}};
  Random random(1);
  for (int i = 0; i < 500; ++i) {
    const double floor = random.uniform();
    const double start = random.uniform();
    Curve& curve = recording.curves.emplace_back();
    for (int epoch = 1; epoch <= 27; ++epoch) curve.epochs.push_back({{floor + start / epoch}});
  }
  for (const bool pause : {true, false}) {
    SweepSpec spec{.criteria = {{{"val_loss"}}},
                   .trials = 60,
                   .policy = plan_of({{"max_epochs", 27}, {"pause", pause}})};
    const CurveFinder finder(spec.space, recording);
    double mean_epochs = 0;
    for (spec.search.seed = 0; spec.search.seed < 20; ++spec.search.seed) {
      mean_epochs += static_cast<double>(simulate(spec, finder, {}).end().epochs) / 20;
    }
    EXPECT_NEAR(estimate_cost(spec.policy, spec.trials).epochs / mean_epochs, 1, 0.15) << pause;
  }
}

}  // namespace
}  // namespace rung
