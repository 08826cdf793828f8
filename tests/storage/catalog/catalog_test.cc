#include <gmock/gmock.h>

#include <cmath>

#include "base/json.h"
#include "storage/catalog/catalog_writer.h"
#include "storage/catalog/pruning.h"
#include "storage/catalog/ranking.h"
#include "storage/checkpoints/checkpoint_store.h"
#include "tests/scratch_folder.h"

namespace rung {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CatalogTest : public testing::Test {
 public:
  CatalogTest() {
    CatalogWriter::create(folder.catalog(), {.name = "x'); DROP TABLE trials; --",
                                             .criteria = {{{"loss"}}, {{"accuracy", Mode::kMax}}}});
    writer.emplace(CatalogWriter::open(folder));
  }

  // Records an epoch with a checkpoint, and deletes nothing.
  void add_epoch(TrialId trial, int epoch, const Metrics& metrics) {
    if (trial == writer->trial_count()) writer->add_trial({.id = trial}, {{"id", trial}});
    const CheckpointId id{{trial, 1}, epoch};
    disk.write(store.stage(id) / kWeightsFile, fmt::format("{} {}", trial, epoch));
    writer->add_report({id, 0, metrics});
    writer->add_checkpoint({id, metrics, store.publish(id)});
  }

  std::vector<std::pair<TrialId, int>> ranked(const RankQuery& query) const {
    std::vector<std::pair<TrialId, int>> places;
    for (const RankedTrial& trial : rank_trials(*writer, folder, query).trials) {
      places.emplace_back(trial.trial, trial.epoch);
    }
    return places;
  }

  ScratchFolder scratch;
  SweepFolder folder{scratch.path()};
  Disk disk;
  CheckpointStore store{folder, disk};
  std::optional<CatalogWriter> writer;
};

TEST_F(CatalogTest, ReadersSeeOnlyWhatIsCommitted) {
  const Catalog reader(folder);
  EXPECT_EQ(reader.settings().name, "x'); DROP TABLE trials; --");
  add_epoch(0, 1, {{"loss", std::nan("")}});
  EXPECT_EQ(reader.trial_count(), 0);
  writer->commit();
  EXPECT_TRUE(std::isnan(reader.report(0, 1)->metrics.at("loss")));
}

TEST_F(CatalogTest, EveryCommitIsSynced) {
  EXPECT_EQ(writer->database().integer("PRAGMA synchronous"), 2);
}

TEST_F(CatalogTest, HasOneWriterAtATime) {
  EXPECT_THAT([&] { CatalogWriter::open(folder); },
              testing::ThrowsMessage<Error>(HasSubstr("already running")));
  EXPECT_TRUE(SweepLock::is_held(folder));
  writer.reset();
  EXPECT_FALSE(SweepLock::is_held(folder));
}

TEST_F(CatalogTest, ARetrainedEpochSupersedesItsRowAndItsBest) {
  add_epoch(0, 1, {{"loss", 0.1}});
  add_epoch(0, 2, {{"loss", 0.3}});
  writer->add_report({{{0, 2}, 1}, 0, {{"loss", 0.5}}});
  EXPECT_EQ(writer->report(0, 1)->id.attempt.number, 2);
  EXPECT_EQ(writer->best_epoch(0, "loss")->epoch, 2);
}

TEST_F(CatalogTest, RanksADamagedTrialByWhatIsLeftOfIt) {
  add_epoch(0, 1, {{"loss", 0.1}});
  add_epoch(0, 2, {{"loss", 0.3}});
  add_epoch(1, 1, {{"loss", 0.2}});
  add_epoch(2, 1, {{"loss", 0.4}});
  EXPECT_THAT(ranked({{"loss"}, 1}), ElementsAre(std::pair(0, 1)));
  disk.write(folder.checkpoint({{0, 1}, 1}) / kWeightsFile, "0 x");
  EXPECT_THAT(ranked({{"loss"}, 1}), ElementsAre(std::pair(1, 1)));
  EXPECT_THAT(ranked({{"loss"}, 2}), ElementsAre(std::pair(1, 1), std::pair(0, 2)));
}

TEST_F(CatalogTest, KeepsTheLatestAndEachObjectivesBest) {
  add_epoch(0, 1, {{"loss", 0.5}, {"accuracy", 0.9}});
  add_epoch(0, 2, {{"loss", 0.1}, {"accuracy", 0.8}});
  add_epoch(0, 3, {{"loss", 0.1}, {"accuracy", INFINITY}});
  add_epoch(0, 4, {{"loss", 0.9}});
  std::vector<CheckpointRecord> held = writer->checkpoints(0);
  EXPECT_THAT(apply_retention(held, writer->criteria()), ElementsAre(CheckpointId{{0, 1}, 3}));
}

TEST(JournalMode, NetworkFileSystemsGetOneThatNeedsNoSharedMemory) {
  constexpr std::int64_t kNfs = 0x6969, kLustre = 0x0BD00BD0, kExt4 = 0xEF53;
  EXPECT_STREQ(journal_mode_for(kNfs), "TRUNCATE");
  EXPECT_STREQ(journal_mode_for(kLustre), "TRUNCATE");
  EXPECT_STREQ(journal_mode_for(kExt4), "WAL");
}

}  // namespace
}  // namespace rung
