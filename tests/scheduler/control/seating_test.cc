#include "scheduler/control/seating.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Part = Seating::Part;

TEST(SeatsFor, IsBoundByCpusAndByGpus) {
  EXPECT_EQ(seats_for({.cpus = 3}, 8, 0), 2);
  EXPECT_EQ(seats_for({.gpus = 1}, 8, 0), 0);
  EXPECT_EQ(seats_for({.gpus = 2}, 8, 5), 2);
  EXPECT_EQ(seats_for({.gpus = 0.25}, 6, 2), 6);
  EXPECT_EQ(seats_for({.gpus = 0.1}, 64, 1), 10);
  EXPECT_EQ(seats_for({.gpus = 0.4}, 64, 2), 4);
}

TEST(Seating, KeepsAGroupOnOneHostWhereItFits) {
  Seating seating(2);
  seating.add_worker(1, 1);
  seating.add_worker(2, 3);
  EXPECT_THAT(seating.reserve(), ElementsAre(Part{2, 2}));
  EXPECT_THAT(seating.reserve(), IsEmpty());
  EXPECT_EQ(seating.free_seats(), 1);
  seating.release({2, 2});
  EXPECT_THAT(seating.reserve(), ElementsAre(Part{2, 2}));
}

TEST(Seating, SpansAsFewSmallHostsAsWillDo) {
  Seating seating(4);
  seating.add_worker(1, 1);
  seating.add_worker(2, 2);
  EXPECT_THAT(seating.reserve(), IsEmpty());
  seating.add_worker(3, 3);
  EXPECT_THAT(seating.reserve(), ElementsAre(Part{3, 3}, Part{2, 1}));
  EXPECT_EQ(seating.free_seats(), 2);
}

TEST(Seating, ForgetsTheSeatsOfAWorkerThatLeft) {
  Seating seating(2);
  seating.add_worker(1, 1);
  seating.add_worker(2, 1);
  const std::vector<Part> parts = seating.reserve();
  seating.remove_worker(1);
  for (const Part& part : parts) seating.release(part);
  EXPECT_EQ(seating.all_seats(), 1);
  EXPECT_THAT(seating.reserve(), IsEmpty());
}

}  // namespace
}  // namespace rung
