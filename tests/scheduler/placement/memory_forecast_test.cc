#include "scheduler/placement/memory_forecast.h"

#include <gtest/gtest.h>

namespace rung {
namespace {

constexpr std::int64_t kGb = 1'000'000'000;

class MemoryForecastTest : public testing::Test {
 protected:
  void measure(const char* config, std::int64_t gb) {
    forecast_.on_measured(trials_++, Json::parse(config), gb * kGb, gb * kGb);
  }
  std::int64_t expected_of(const char* config, TrialId trial = 99) const {
    return forecast_.need_of(trial, Json::parse(config)).expected.value() / kGb;
  }

  MemoryForecast forecast_;
  TrialId trials_ = 0;
};

TEST_F(MemoryForecastTest, KnowsNothingUntilATrialHasFinishedAnEpoch) {
  forecast_.on_sighting(kGb);
  EXPECT_FALSE(forecast_.need_of(0, Json::object()).expected);
}

TEST_F(MemoryForecastTest, FindsTheParameterThatMakesTrialsLarge) {
  measure(R"({"lr": 0.1, "net": {"width": 64}})", 2);
  measure(R"({"lr": 0.2, "net": {"width": 512}})", 40);
  measure(R"({"lr": 0.3, "net": {"width": 128}})", 3);
  measure(R"({"lr": 0.4, "net": {"width": 512}})", 41);
  measure(R"({"lr": 0.5, "net": {"width": 64}})", 2);
  EXPECT_EQ(expected_of(R"({"lr": 0.2, "net": {"width": 96}})"), 3);
  EXPECT_EQ(expected_of(R"({"lr": 0.1, "net": {"width": 256}})"), 41);
  EXPECT_EQ(expected_of("{}", 0), 2);
}

TEST_F(MemoryForecastTest, TakesAChoiceThatItHasNotSeenToBeLarge) {
  measure(R"({"model": "tiny"})", 1);
  measure(R"({"model": "huge"})", 30);
  measure(R"({"model": "base"})", 2);
  EXPECT_EQ(expected_of(R"({"model": "tiny"})"), 2);
  EXPECT_EQ(expected_of(R"({"model": "other"})"), 30);
}

TEST_F(MemoryForecastTest, KeepsRoomForWhatTrialsTakeAfterTheirFirstEpoch) {
  forecast_.on_measured(0, Json::object(), 2 * kGb, 8 * kGb);
  EXPECT_EQ(forecast_.peak_to_come(kGb), 4 * kGb);
  EXPECT_EQ(forecast_.peak_to_come(3 * kGb), 8 * kGb);
}

TEST_F(MemoryForecastTest, GivesACrowdedTrialMoreRoomAndThenAll) {
  measure("{}", 4);
  forecast_.on_crowded(7, 3 * kGb, 16 * kGb);
  EXPECT_EQ(expected_of("{}", 7), 20);
  EXPECT_FALSE(forecast_.need_of(7, {}).alone);
  forecast_.on_crowded(7, 3 * kGb, 30 * kGb);
  EXPECT_TRUE(forecast_.need_of(7, {}).alone);
  forecast_.on_success(7);
  EXPECT_FALSE(forecast_.need_of(7, {}).alone);
}

}  // namespace
}  // namespace rung
