#include "base/moments.h"

#include <gtest/gtest.h>

#include <initializer_list>
#include <limits>

namespace rung {
namespace {

Moments moments_of(std::initializer_list<double> values) {
  Moments moments;
  for (const double value : values) moments.add(value);
  return moments;
}

TEST(Moments, GivesTheMeanAndBothDeviations) {
  const Moments moments = moments_of({1, 3, 8});
  EXPECT_EQ(moments.mean(), 4);
  EXPECT_DOUBLE_EQ(moments.sample_deviation(), std::sqrt(26.0 / 2));
  EXPECT_DOUBLE_EQ(moments.scale(), std::sqrt(26.0 / 3));
}

TEST(Moments, AnInfiniteValueGivesTheMeanThatASumWould) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(moments_of({1, kInfinity, 2, kInfinity}).mean(), kInfinity);
  EXPECT_TRUE(std::isnan(moments_of({kInfinity, -kInfinity}).mean()));
}

}  // namespace
}  // namespace rung
