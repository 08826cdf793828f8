#include "data/datasets/order.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace rung {
namespace {

TEST(EpochOrder, AnEpochSeesEveryRowOnce) {
  for (const std::int64_t size : {1, 2, 3, 255, 256, 257, 1025, 54'000}) {
    std::vector<std::int64_t> rows = EpochOrder(size, size, 7, 3).rows(0, size);
    std::ranges::sort(rows);
    std::vector<std::int64_t> all(size);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(rows, all) << size;
  }
}

TEST(EpochOrder, EachSeedAndEpochHasItsOwnOrder) {
  const auto order = [](int seed, int epoch) {
    return EpochOrder(99, 99, seed, epoch).rows(0, 99);
  };
  EXPECT_NE(order(1, 2), order(1, 3));
  EXPECT_NE(order(1, 2), order(2, 2));
  EXPECT_NE(order(1, 2), order(2, 1));
}

TEST(EpochOrder, NeverChanges) {
  EXPECT_THAT(EpochOrder(1000, 1000, 0, 1).rows(0, 4), testing::ElementsAre(580, 673, 832, 947));
}

TEST(EpochOrder, ShortEpochsAndBatchesCutUpTheSameSequence) {
  std::vector<std::int64_t> joined;
  for (int epoch = 1; epoch <= 10; ++epoch) {
    for (const auto& [begin, end] : {std::pair(0, 16), std::pair(16, 30)}) {
      std::ranges::copy(EpochOrder(100, 30, 5, epoch).rows(begin, end), std::back_inserter(joined));
    }
  }
  EXPECT_EQ(joined, EpochOrder(100, 300, 5, 1).rows(0, 300));
}

TEST(EpochOrder, ATrillionRowsNeedNoMemory) {
  constexpr std::int64_t kRows = 1'000'000'000'000;
  const auto rows = EpochOrder(kRows, 1000, 0, 9).rows(0, 1000);
  EXPECT_LT(std::ranges::max(rows), kRows);
  EXPECT_NEAR(std::reduce(rows.begin(), rows.end()) / 1000.0 / kRows, 0.5, 0.05);
}

TEST(Permutation, AllOrdersAreEquallyLikely) {
  constexpr int kExpected = 500;
  std::map<std::vector<std::int64_t>, int> counts;
  for (int seed = 0; seed < 24 * kExpected; ++seed) {
    const Permutation shuffle(4, seed);
    ++counts[{shuffle[0], shuffle[1], shuffle[2], shuffle[3]}];
  }
  double chi_squared = 0;
  for (const auto& [order, count] : counts) {
    chi_squared += (count - kExpected) * (count - kExpected) / double{kExpected};
  }
  EXPECT_EQ(counts.size(), 24U);
  EXPECT_LT(chi_squared, 49.7);  // The 99.9th percentile for 23 degrees of freedom.
}

}  // namespace
}  // namespace rung
