#include "scheduler/placement/seating.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

namespace rung {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Host host_with(int cpus, int gpus) { return {.cpus = cpus, .gpus = std::vector<Host::Gpu>(gpus)}; }

std::vector<Allocation> all_options(const Seating& seating) {
  return seating.options([](const Allocation&) { return true; });
}

// Each as "worker:seat[gpus] ...".
std::vector<std::string> options_of(const Seating& seating) {
  std::vector<std::string> texts;
  for (const Allocation& option : all_options(seating)) {
    std::vector<std::string> seats;
    for (const Allocation::Part& part : option.parts) {
      for (const Seat& seat : part.seats)
        seats.push_back(fmt::format("{}:{}{}", part.worker, seat.number, seat.gpus));
    }
    texts.push_back(fmt::format("{}", fmt::join(seats, " ")));
  }
  return texts;
}

Allocation take_first(Seating& seating) {
  Allocation first = all_options(seating).at(0);
  for (const Allocation::Part& part : first.parts) seating.take(part);
  return first;
}

TEST(SeatsFor, IsBoundByCpusAndByGpus) {
  EXPECT_EQ(seats_for({.cpus = 3}, 8, 0), 2);
  EXPECT_EQ(seats_for({}, 8, 1), 8);
  EXPECT_EQ(seats_for({.gpus = 1}, 8, 0), 0);
  EXPECT_EQ(seats_for({.gpus = 2}, 8, 5), 2);
  EXPECT_EQ(seats_for({.gpus = 0.25}, 6, 2), 6);
  EXPECT_EQ(seats_for({.gpus = 0.1}, 64, 1), 10);
  EXPECT_EQ(seats_for({.gpus = 0.4}, 64, 2), 4);
}

TEST(Seating, KeepsAGroupOnOneHostWhereItFits) {
  Seating seating({.ranks = 2}, 0);
  seating.add_worker(1, host_with(1, 0));
  seating.add_worker(2, host_with(3, 0));
  EXPECT_THAT(options_of(seating), ElementsAre("2:0[] 2:1[]"));
  const Allocation taken = take_first(seating);
  EXPECT_THAT(options_of(seating), IsEmpty());
  EXPECT_EQ(seating.free_seats(), 1);
  seating.release(taken.parts[0]);
  EXPECT_THAT(options_of(seating), ElementsAre("2:0[] 2:1[]"));
}

TEST(Seating, SpansAsFewSmallHostsAsWillDo) {
  Seating seating({.ranks = 4}, 0);
  seating.add_worker(1, host_with(1, 0));
  seating.add_worker(2, host_with(2, 0));
  EXPECT_THAT(options_of(seating), IsEmpty());
  seating.add_worker(3, host_with(3, 0));
  EXPECT_THAT(options_of(seating), ElementsAre("3:0[] 3:1[] 3:2[] 2:0[]"));
  const Allocation taken = take_first(seating);
  EXPECT_EQ(seating.free_seats(), 2);
  seating.remove_worker(3);
  for (const Allocation::Part& part : taken.parts) seating.release(part);
  EXPECT_EQ(seating.free_seats(), 3);
}

TEST(Seating, GivesEachSeatItsOwnGpusAndSpreadsFractions) {
  Seating whole({.gpus = 2}, 0), halves({.ranks = 2, .gpus = 0.5}, 0);
  whole.add_worker(1, host_with(8, 5));
  EXPECT_THAT(options_of(whole), ElementsAre("1:0[0, 1]", "1:1[2, 3]"));
  halves.add_worker(1, host_with(8, 3));
  halves.add_worker(2, host_with(8, 1));
  EXPECT_THAT(options_of(halves),
              ElementsAre("1:0[0] 1:1[1]", "1:2[2] 1:3[0]", "1:4[1] 1:5[2]", "2:0[0] 2:1[0]"));
}

TEST(Seating, OffersEveryGpuUnderAutoWithOneForEachRank) {
  Seating seating({.ranks = 2}, 0);
  seating.add_worker(1, host_with(8, 3));
  EXPECT_THAT(options_of(seating), ElementsAre("1:0[0] 1:1[1]", "1:0[2] 1:1[0]", "1:0[1] 1:1[2]"));
}

TEST(Seating, LeavesRanksOnTheCpuUntilThereIsAGpuForEach) {
  Seating seating({.ranks = 2}, 0);
  seating.add_worker(1, host_with(4, 1));
  EXPECT_THAT(options_of(seating), ElementsAre("1:0[] 1:1[]"));
  seating.add_worker(2, host_with(4, 1));
  EXPECT_THAT(options_of(seating), ElementsAre("1:0[0] 2:0[0]"));
}

TEST(Seating, WaitsForTheGpusThatALauncherWillBring) {
  Seating seating({.ranks = 2}, 2);
  seating.add_worker(1, host_with(4, 1));
  EXPECT_THAT(options_of(seating), IsEmpty());
  EXPECT_EQ(seating.loose_seats(), 1);
}

}  // namespace
}  // namespace rung
