#include "scheduler/placement/slot_names.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

TEST(SlotNames, TellApartTheGpusOfTwoJobsOnOneNode) {
  Ledger ledger;
  for (const WorkerId job : {1, 2}) ledger.add_worker(job, {.name = "node", .gpus = {{"0"}}});
  SlotNames names(ledger, true);
  const auto on = [](WorkerId job, int seat) { return Allocation{{{job, {{seat, {0}}}}}}; };
  EXPECT_EQ(names.suspect(on(1, 0)), "node/gpu0");
  EXPECT_EQ(names.suspect(on(2, 0)), "node/gpu0#2");
  EXPECT_EQ(names.suspect(on(1, 1)), "node/gpu0");
  EXPECT_EQ(names.slot(on(1, 1)), "node/0");
  EXPECT_THAT(names.forget(1), testing::ElementsAre("node/0", "node/gpu0"));
  EXPECT_EQ(names.suspect(on(2, 1)), "node/gpu0#2");
}

}  // namespace
}  // namespace rung
