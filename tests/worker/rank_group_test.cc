#include "worker/attempt/rank_group.h"

#include <gtest/gtest.h>

#include <csignal>

#include "base/json.h"
#include "storage/checkpoints/criteria_json.h"
#include "tests/scratch_folder.h"
#include "tests/worker/queued_host.h"

namespace rung {
namespace {

// A leader whose two ranks are both on another worker, so that the test decides what it hears when.
class GroupTest : public testing::Test {
 public:
  GroupTest() {
    sweep.set_criteria(to_text(criteria_to_json({.objectives = {{"val_loss"}}})));
    v1::OpenGroup layout;
    layout.add_ranks_by_node(0);
    layout.add_ranks_by_node(2);
    group.emplace(loop, link, sweep, std::make_unique<CheckpointTransport>(store), layout, Seats(),
                  kills);
    start(0);
  }

  void start(int trial) {
    v1::Start start;
    start.set_trial(trial);
    start.set_attempt(1);
    start.set_config("{}");
    start.set_trainer("null");
    group->start(start);
  }

  void finish() {
    for (const int rank : {0, 1}) {
      v1::FromRank event = from_rank(rank);
      event.set_line(R"({"type": "done"})");
      group->on_rank_event(event);
    }
  }

  void kill_rank() {
    v1::FromRank event = from_rank(0);
    event.mutable_exit()->set_signal(SIGKILL);
    group->on_rank_event(event);
  }

  bool closes() {
    const double deadline = monotonic_seconds() + 10;
    for (group->advance(); !group->is_closed() && monotonic_seconds() < deadline;
         group->advance()) {
      loop.run_once(0.01);
    }
    return group->is_closed();
  }

  std::vector<v1::AttemptEnded::Cause> causes() {
    std::vector<v1::AttemptEnded::Cause> found;
    const v1::Packet packet = link.take_packet();
    for (const v1::Message& message : packet.messages()) {
      if (message.has_attempt_ended()) found.push_back(message.attempt_ended().cause());
    }
    return found;
  }

  ScratchFolder scratch;
  Disk disk;
  CheckpointStore store{SweepFolder(scratch.path()), disk};
  v1::Welcome sweep;
  EventLoop loop;
  Link link;
  KernelKills kills;
  std::optional<RankGroup> group;
};

TEST_F(GroupTest, ClosesWhenARankDiesAsItsTrialEnds) {
  finish();
  kill_rank();
  EXPECT_TRUE(closes());
  EXPECT_EQ(causes(), std::vector{v1::AttemptEnded::FINISHED});
}

TEST_F(GroupTest, TakesNoTrialThatArrivesInTheSameTurnAsAnIdleRanksDeath) {
  finish();
  group->advance();
  kill_rank();
  start(1);
  EXPECT_TRUE(closes());
  EXPECT_EQ(causes(), std::vector{v1::AttemptEnded::FINISHED});
}

TEST_F(GroupTest, EndsATrialThatArrivedJustBeforeARanksDeath) {
  finish();
  group->advance();
  start(1);
  kill_rank();
  EXPECT_TRUE(closes());
  EXPECT_EQ(causes(), (std::vector{v1::AttemptEnded::FINISHED, v1::AttemptEnded::CRASH}));
}

}  // namespace
}  // namespace rung
