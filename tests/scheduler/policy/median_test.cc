#include <gmock/gmock.h>

#include <cmath>

#include "base/yaml/document.h"
#include "scheduler/policy/policy.h"

namespace rung {
namespace {

std::shared_ptr<const PolicyPlan> median_plan(const std::string& keys) {
  return parse_policy(YamlDocument::parse("{type: median, " + keys + "}", "sweep.yaml").root());
}

// The epoch at which each curve ends, when they train one after another.
std::vector<int> ends_of(const std::vector<std::vector<double>>& curves) {
  const auto policy = median_plan("max_epochs: 4, min_trials: 2")->start();
  std::vector<int> ends;
  for (const std::vector<double>& curve : curves) {
    int epoch = 1;
    while (policy->on_result({std::ssize(ends), epoch, curve.at(epoch - 1)}) ==
           Policy::Decision::kContinue)
      ++epoch;
    ends.push_back(epoch);
  }
  return ends;
}

TEST(Median, StopsATrialWhoseBestIsWorseThanTheMedianOfTheOthersMeans) {
  // Their running means are 8, 7, 6 and 4, 3, 2, so the medians are 6, 5 and 4.
  const std::vector<double> high = {8, 6, 4, 2}, low = {4, 2, 0, 0};
  const std::vector<std::pair<std::vector<double>, int>> table = {
      {{6.1, 0, 0, 0}, 1}, {{6, 5.1, 0, 0}, 2},          {{5, 9, 9, 0}, 3},
      {{4, 9, 9, 9}, 4},   {{std::nan(""), 0, 0, 0}, 1}, {{1, HUGE_VAL, 1, 1}, 4}};
  for (const auto& [curve, end] : table) {
    EXPECT_THAT(ends_of({high, low, curve}), testing::ElementsAre(4, 4, end)) << curve[0];
  }
}

TEST(Median, ATieStopsNoTrial) {
  for (const double flat : {0.1, 0.7, 2.302585}) {
    EXPECT_THAT(ends_of(std::vector(5, std::vector(4, flat))), testing::Each(4)) << flat;
  }
}

TEST(Median, DivergedTrialsDoNotShelterPoorOnes) {
  const std::vector<double> diverged(4, std::nan("")), good(4, 1), poor(4, 2);
  EXPECT_THAT(ends_of({diverged, diverged, diverged, good, good, poor}),
              testing::ElementsAre(4, 4, 4, 4, 4, 1));
}

TEST(Median, ChecksFromMinEpochsOnAtEachInterval) {
  EXPECT_THAT(median_plan("min_epochs: 3, every: 4, max_epochs: 12")->milestones(),
              testing::ElementsAre(3, 7, 11, 12));
  EXPECT_THAT(median_plan("max_epochs: 27")->milestones_to_show(),
              testing::ElementsAre(1, 2, 4, 8, 16, 27));
  for (const char* keys : {"every: 0", "pause: true", "max_epochs: 1000000"}) {
    EXPECT_THROW(median_plan(keys), FieldError) << keys;
  }
}

}  // namespace
}  // namespace rung
