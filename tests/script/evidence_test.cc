#include "script/runner/evidence.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

using Kind = Evidence::Ruling::Kind;
using Source = Shown::Source;

Provenance evaluated(std::int64_t steps, const char* weights = "") {
  return {
      .steps = steps, .is_known = true, .marks = {*weights != 0 ? weights : std::to_string(steps)}};
}

Provenance trained(std::int64_t steps) {
  return {.steps = steps, .is_known = true, .is_of_training = true};
}

TEST(Evidence, AValueIsAnEpochOnlyAfterTraining) {
  Evidence evidence("val_loss");
  EXPECT_EQ(evidence.on_value({}, evaluated(0)).kind, Kind::kNone);
  EXPECT_EQ(evidence.on_value({}, evaluated(10)).kind, Kind::kNewEpoch);
  EXPECT_EQ(evidence.on_value({}, evaluated(10)).kind, Kind::kNone);
  evidence.close();
  EXPECT_EQ(evidence.on_value({}, evaluated(20)).kind, Kind::kNewEpoch);
  evidence.close();
  EXPECT_EQ(evidence.on_value({}, evaluated(25, "10")).kind, Kind::kNone);
  EXPECT_EQ(evidence.on_value({}, evaluated(30, "20")).kind, Kind::kNewEpoch);  // A rate of 0.
}

TEST(Evidence, ARunningValueGivesWayToTheLastOfItsOwnEvaluation) {
  Evidence evidence("acc");
  EXPECT_EQ(evidence.on_value({.counts_batches = true}, trained(5)).kind, Kind::kNone);
  EXPECT_EQ(evidence.on_value({}, trained(10)).kind, Kind::kNewEpoch);
  EXPECT_EQ(evidence.on_value({}, evaluated(10)).kind, Kind::kReplaces);
  evidence.on_evaluation_going_on();
  EXPECT_EQ(evidence.on_value({}, evaluated(10)).kind, Kind::kReplaces);
  for (int batch = 0; batch < 2; ++batch) {  // Then those of the test set.
    EXPECT_EQ(evidence.on_value({}, evaluated(10)).kind, Kind::kNone);
    evidence.on_evaluation_going_on();
  }
}

TEST(Evidence, EpochsComeFromOneSource) {
  Evidence evidence("val_loss");
  EXPECT_EQ(evidence.on_value({.source = Source::kBar}, evaluated(10)).kind, Kind::kNewEpoch);
  EXPECT_FALSE(evidence.admits(Source::kFile));
  ASSERT_TRUE(evidence.admits(Source::kFramework));
  EXPECT_EQ(evidence.on_value({.source = Source::kFramework}, evaluated(10)).kind, Kind::kReplaces);
  EXPECT_FALSE(evidence.admits(Source::kLine));
}

}  // namespace
}  // namespace rung
