#include <gmock/gmock.h>

#include <csignal>

#include "storage/checkpoints/criteria_json.h"
#include "tests/scratch_folder.h"
#include "tests/worker/queued_host.h"
#include "worker/attempt/reduction.h"

namespace rung {
namespace {

using testing::HasSubstr;

class AttemptTest : public testing::Test {
 public:
  void start(int ranks, int until = 3) {
    sweep.set_metric("val_loss");
    sweep.set_criteria(to_text(criteria_to_json({.objectives = {{"val_loss"}}})));
    sweep.set_epoch_timeout(10);
    v1::Start start;
    start.set_attempt(1);
    start.set_config("{}");
    start.set_trainer("null");
    start.set_until(until);
    attempt.emplace(host, transport, sweep, start, ranks);
    host.to_ranks.clear();
  }

  void judge(v1::Verdict::Action action) {
    host.run_jobs();
    v1::Verdict verdict;
    verdict.set_action(action);
    verdict.set_until(3);
    attempt->on_verdict(verdict);
  }

  void kill_rank(int rank) {
    v1::FromRank event = from_rank(rank);
    event.mutable_exit()->set_signal(SIGKILL);
    attempt->on_exit(event, true);
  }

  ScratchFolder scratch;
  Disk disk;
  CheckpointStore store{SweepFolder(scratch.path()), disk};
  CheckpointTransport transport{store};
  v1::Welcome sweep;
  QueuedHost host;
  std::optional<SupervisedAttempt> attempt;
};

TEST_F(AttemptTest, TrainsOneEpochAheadOfTheCatalogAndWaitsAtARung) {
  start(1);
  attempt->on_message(from_rank(0), report_message(1, 0.5));
  EXPECT_EQ(host.to_ranks.size(), 1);
  host.time = 1;
  attempt->on_message(from_rank(0), report_message(2, 0.4));
  EXPECT_EQ(host.to_ranks.size(), 1);
  judge(v1::Verdict::CONTINUE);
  EXPECT_EQ(host.to_ranks.size(), 2);
  attempt->on_message(from_rank(0), report_message(3, 0.3));
  judge(v1::Verdict::CONTINUE);
  EXPECT_EQ(host.to_ranks.size(), 2);
  judge(v1::Verdict::PAUSE);
  EXPECT_EQ(host.to_ranks.back()["action"], "pause");
}

TEST_F(AttemptTest, OfEpochsQuickerThanTheDiskOnlyTheBestAndTheLatestSavedAreSynced) {
  start(1, 9);
  int epoch = 0;
  for (const double loss : {0.5, 0.4, 0.2, 0.2, 0.9, 0.1}) {
    const Path staging = store.folder().staging({attempt->id(), ++epoch});
    if (epoch < 6) disk.write(staging / kWeightsFile, "weights");
    attempt->on_message(from_rank(0), report_message(epoch, loss));
  }
  judge(v1::Verdict::CONTINUE);
  host.run_jobs();
  std::vector<int> files;
  files.reserve(host.reports.size());
  for (const v1::Report& report : host.reports) files.push_back(report.files_size());
  EXPECT_THAT(files, testing::ElementsAre(1, 0, 1, 0, 1, 0));
}

TEST_F(AttemptTest, DeliversFinishedEpochsBeforeItReportsACrash) {
  start(1);
  attempt->on_message(from_rank(0), report_message(1, 0.5));
  attempt->on_message(from_rank(0), report_message(2, 0.4));
  kill_rank(0);
  host.time = 1;
  judge(v1::Verdict::CONTINUE);
  EXPECT_FALSE(attempt->outcome());
  judge(v1::Verdict::CONTINUE);
  EXPECT_EQ(host.reports.size(), 2);
  EXPECT_EQ(attempt->outcome()->cause(), v1::AttemptEnded::CRASH);
}

TEST_F(AttemptTest, BlamesTheRankThatDiedRatherThanThePeerThatNoticed) {
  start(2);
  attempt->on_message(from_rank(0), {{"type", "failed"}, {"error", "connection reset"}});
  kill_rank(1);
  host.time = 1;
  EXPECT_EQ(attempt->outcome()->cause(), v1::AttemptEnded::CRASH);
  EXPECT_THAT(attempt->outcome()->error(), HasSubstr("rank 1 was killed"));
}

TEST_F(AttemptTest, FailsRanksThatAreOutOfStepInsteadOfWaitingForEver) {
  start(2);
  attempt->on_message(from_rank(0), report_message(1, 0.5));
  attempt->on_message(from_rank(1), {{"type", "done"}});
  host.time = 1;
  EXPECT_THAT(attempt->outcome()->error(), HasSubstr("out of step"));
}

TEST_F(AttemptTest, FailsARankThatLeavesTheLoopAlone) {
  start(2);
  Json last = report_message(1, 0.5);
  last["last"] = true;
  attempt->on_message(from_rank(0), report_message(1, 0.5));
  attempt->on_message(from_rank(1), last);
  host.time = 1;
  EXPECT_THAT(attempt->outcome()->error(), HasSubstr("only some ranks"));
}

TEST_F(AttemptTest, TimeSpentWaitingForTheSchedulerIsNotTheEpochs) {
  start(1);
  attempt->on_message(from_rank(0), report_message(1, 0.5));
  host.time = 1;
  attempt->on_message(from_rank(0), report_message(2, 0.4));
  host.time = 100;
  attempt->on_tick();
  judge(v1::Verdict::CONTINUE);
  EXPECT_FALSE(attempt->has_failed());
  host.time = 111;
  attempt->on_tick();
  EXPECT_TRUE(attempt->has_failed());
}

TEST(Reduction, WeighsBySamplesAndLeavesOutEmptyRanks) {
  const auto share = [](const Json& value, int samples) {
    return Json{{"metrics", {{"loss", {{"value", value}, {"samples", samples}}}}}};
  };
  EXPECT_EQ(reduce_metrics({share(1, 3), share(5, 1), share("nan", 0)}, "loss")["loss"], 2);
  EXPECT_EQ(reduce_metrics({share(1, 0)}, "other")["loss"], "nan");
  EXPECT_THROW(reduce_metrics({share(1, 0)}, "loss"), Error);
}

}  // namespace
}  // namespace rung
