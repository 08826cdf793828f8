#include "scheduler/control/group_placer.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Part = GroupPlacer::Part;

TEST(SeatsFor, IsBoundByCpusAndByGpus) {
  EXPECT_EQ(seats_for({.cpus = 3}, 8, 0), 2);
  EXPECT_EQ(seats_for({.gpus = 1}, 8, 0), 0);
  EXPECT_EQ(seats_for({.gpus = 2}, 8, 5), 2);
  EXPECT_EQ(seats_for({.gpus = 0.25}, 6, 2), 6);
  EXPECT_EQ(seats_for({.gpus = 0.1}, 64, 1), 10);
  EXPECT_EQ(seats_for({.gpus = 0.4}, 64, 2), 4);
}

TEST(GroupPlacer, KeepsAGroupOnOneHostWhereItFits) {
  GroupPlacer placer(2);
  placer.add_worker(1, 1);
  placer.add_worker(2, 3);
  EXPECT_THAT(placer.reserve(), ElementsAre(Part{2, 2, 0}));
  EXPECT_THAT(placer.reserve(), IsEmpty());
  EXPECT_EQ(placer.free_seats(), 1);
  placer.release({2, 2, 0});
  EXPECT_THAT(placer.reserve(), ElementsAre(Part{2, 2, 0}));
}

TEST(GroupPlacer, SpansAsFewSmallHostsAsWillDo) {
  GroupPlacer placer(4);
  placer.add_worker(1, 1);
  placer.add_worker(2, 2);
  EXPECT_THAT(placer.reserve(), IsEmpty());
  placer.add_worker(3, 3);
  EXPECT_THAT(placer.reserve(), ElementsAre(Part{3, 3}, Part{2, 1}));
  EXPECT_EQ(placer.free_seats(), 2);
}

TEST(GroupPlacer, ForgetsTheSeatsOfAWorkerThatLeft) {
  GroupPlacer placer(2);
  placer.add_worker(1, 1);
  placer.add_worker(2, 1);
  const std::vector<Part> parts = placer.reserve();
  placer.remove_worker(1);
  for (const Part& part : parts) placer.release(part);
  EXPECT_EQ(placer.all_seats(), 1);
  EXPECT_THAT(placer.reserve(), IsEmpty());
}

}  // namespace
}  // namespace rung
