#include "scheduler/progress/paired_difference.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace rung {
namespace {

constexpr int kDraws = 4000;

// Of `kDraws` sets of differences, the share whose result passes `test`.
template <typename Distribution, typename Test>
double share_of(std::int64_t pairs, Distribution distribution, Test test) {
  std::mt19937_64 random(pairs);
  std::vector<double> differences(pairs);
  int count = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    for (double& difference : differences) difference = distribution(random);
    count += test(PairedDifference(differences)) ? 1 : 0;
  }
  return static_cast<double>(count) / kDraws;
}

bool covers_one(const PairedDifference& difference) {
  return difference.interval->low < 1 && 1 < difference.interval->high;
}

TEST(PairedDifference, HasSciPysQuantiles) {
  EXPECT_NEAR(student_quantile(0.975, 1), 12.706204736, 1e-6);
  EXPECT_NEAR(student_quantile(0.975, 4), 2.776445105, 1e-6);
  EXPECT_NEAR(student_quantile(0.975, 999), 1.962341461, 1e-6);
  EXPECT_NEAR(student_quantile(0.8, 9), 0.883403860, 1e-6);
}

TEST(PairedDifference, CoversTheTrueDifferenceNineteenTimesInTwenty) {
  for (const std::int64_t pairs : {2, 3, 5, 10, 30}) {
    EXPECT_NEAR(share_of(pairs, std::normal_distribution(1., 3.), covers_one), 0.95, 0.012);
    EXPECT_NEAR(share_of(pairs, std::uniform_real_distribution(0., 2.), covers_one), 0.94, 0.03);
  }
}

TEST(PairedDifference, AsksForEnoughSeedsToTellFourTimesInFive) {
  const PairedDifference first(std::vector{-0.5, 0.2, -0.3, 0.1});
  ASSERT_FALSE(first.is_told_apart());
  const double told =
      share_of(first.pairs_to_tell().value(), std::normal_distribution(first.mean, first.deviation),
               std::mem_fn(&PairedDifference::is_told_apart));
  EXPECT_NEAR(told, 0.8, 0.03);
}

TEST(PairedDifference, KnowsNothingFromOnePairOrFromNoDifference) {
  EXPECT_FALSE(PairedDifference(std::vector{1.}).interval);
  EXPECT_FALSE(PairedDifference(std::vector{1., -1.}).pairs_to_tell());
  EXPECT_FALSE(PairedDifference(std::vector{0., 0.}).is_told_apart());
}

}  // namespace
}  // namespace rung
