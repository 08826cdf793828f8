#include "storage/checkpoints/checkpoint_store.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>

#include "storage/checkpoints/retention.h"
#include "tests/scratch_folder.h"

namespace rung {
namespace {

using testing::ElementsAre;

TEST(Retention, KeepsTheLatestAndTheEarliestBestOfEachObjective) {
  std::vector<CheckpointRecord> held;
  for (const auto& [loss, gain] :
       {std::pair(0.5, 9.0), {0.1, 1}, {0.1, 2}, {-HUGE_VAL, std::nan("")}, {0.9, 3}}) {
    held.push_back({{{}, static_cast<int>(held.size()) + 1}, {{"loss", loss}, {"gain", gain}}});
  }
  EXPECT_THAT(apply_retention(held, {{{"loss"}}, {{"gain", Mode::kMax}}}),
              ElementsAre(CheckpointId{{}, 3}, CheckpointId{{}, 4}));
  EXPECT_EQ(held.size(), 3);
}

struct StubbornDisk : Disk {
  void remove(const Path& path) override {
    if (path.filename() == refused) throw_file_error("remove", path, EBUSY);
    Disk::remove(path);
  }
  Path refused;
};

class CheckpointStoreTest : public testing::Test {
 protected:
  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const Path& path : list_folder(store_.folder().checkpoints(0)))
      found.push_back(path.filename());
    return found;
  }

  ScratchFolder scratch_;
  StubbornDisk disk_;
  CheckpointStore store_{SweepFolder(scratch_.path()), disk_};
};

TEST_F(CheckpointStoreTest, DeletesOnlyWhatIsHalfWrittenOrWasLetGo) {
  for (const std::string name :
       {"000001-1", "000002-1", "000003-1", "000004-1.partial", "000003-2"}) {
    scratch_.write("trials/000000/checkpoints/" + name + "/weights.pt", name);
  }
  const TrialContents contents{
      .kept = {{{0, 1}, 2}}, .settled = {{0, 2}, 2}, .last_reports = {{1, 2}}};
  disk_.refused = "000001-1";
  const Cleanup first = store_.match_catalog(contents);
  EXPECT_THAT(first.errors, ElementsAre(testing::HasSubstr("busy")));
  ASSERT_EQ(first.rescued.size(), 1);
  EXPECT_EQ(read_file(first.rescued[0] / kWeightsFile), "000003-1");
  EXPECT_THAT(names(), ElementsAre("000001-1", "000002-1", "000003-2"));
  disk_.refused.clear();
  EXPECT_TRUE(store_.match_catalog(contents).errors.empty());
  EXPECT_THAT(names(), ElementsAre("000002-1", "000003-2"));
}

TEST(Files, AFailedCloseAfterWritingIsAnError) {
  Descriptor file = open_file("/dev/null", O_WRONLY);
  ::close(file.get());
  EXPECT_THROW(file.close_after_writing("weights.pt"), Error);
}

}  // namespace
}  // namespace rung
