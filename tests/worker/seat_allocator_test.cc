#include "worker/seat_allocator.h"

#include <gmock/gmock.h>

#include "base/errors.h"

namespace rung {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(SeatAllocator, GiveEachRankCpusOfItsOwn) {
  SeatAllocator seats({.count = 2, .cpus = {4, 5, 8, 9}, .cpus_per_rank = 2, .gpus = {"0"}});
  const std::vector<Seat> group = seats.take(2);
  EXPECT_THAT(group[0].cpus, ElementsAre(4, 5));
  EXPECT_THAT(group[1].cpus, ElementsAre(8, 9));
  EXPECT_THAT(gpus_of(group), IsEmpty());
  EXPECT_EQ(device_of(group[0], group), "cpu");
  EXPECT_THROW(seats.take(1), Error);
}

TEST(SeatAllocator, NumberAGroupsGpusFromZero) {
  SeatAllocator seats({.count = 3, .gpus = {"a", "b", "c", "d", "e", "f"}, .gpus_per_rank = 2});
  const std::vector<Seat> first = seats.take(1), second = seats.take(2);
  EXPECT_THAT(gpus_of(second), ElementsAre("c", "d", "e", "f"));
  EXPECT_EQ(device_of(second[0], second), "cuda:0");
  EXPECT_EQ(device_of(second[1], second), "cuda:2");
  seats.give_back(first);
  EXPECT_THAT(gpus_of(seats.take(1)), ElementsAre("a", "b"));
}

TEST(SeatAllocator, SpreadFractionsBeforeTheyShare) {
  SeatAllocator seats({.count = 4, .gpus = {"a", "b"}, .gpus_per_rank = 0.5});
  std::string order;
  for (int trial = 0; trial < 4; ++trial) order += gpus_of(seats.take(1)).at(0);
  EXPECT_EQ(order, "abab");
}

TEST(SeatAllocator, KeepAGroupsRanksOnDifferentGpusWhereTheyCan) {
  SeatAllocator seats({.count = 4, .gpus = {"a", "b"}, .gpus_per_rank = 0.5});
  const std::vector<Seat> first = seats.take(1);
  seats.take(1);
  seats.give_back(first);
  EXPECT_THAT(gpus_of(seats.take(2)), ElementsAre("a", "b"));

  const std::vector<Seat> crowded =
      SeatAllocator({.count = 2, .gpus = {"a"}, .gpus_per_rank = 0.5}).take(2);
  EXPECT_EQ(device_of(crowded[1], crowded), "cuda:0");
}

}  // namespace
}  // namespace rung
