#include "scheduler/service/dispatcher.h"

#include <gmock/gmock.h>

#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A worker that the test speaks for, with no network between it and the roster.
class ScriptedWorker : public ServerStream {
 public:
  void send(v1::Packet packet) override {
    std::ranges::move(link.receive(std::move(packet)), std::back_inserter(inbox));
  }
  void close(const StreamEnd& how) override { end = how; }

  Link link;
  std::vector<v1::Message> inbox;
  std::optional<StreamEnd> end;
  std::map<std::uint64_t, v1::Start> starts;  // The latest, by group.
};

class DispatcherTest : public testing::Test {
 protected:
  void begin(const std::string& yaml) {
    sweep_.emplace(yaml + "\nscheduler: {type: none, max_epochs: 1}");
    dispatcher_.emplace(sweep_->spec, sweep_->catalog.settings(), *sweep_->controller);
  }

  void join(WorkerId id, int cpus) {
    workers_[id] = std::make_shared<ScriptedWorker>();
    v1::Packet packet;
    v1::Hello& hello = *packet.mutable_hello();
    hello.set_version(RUNG_VERSION);
    hello.set_worker(id);
    hello.set_host(fmt::format("host{}", id));
    hello.set_own_ip("127.0.0.1");
    hello.set_cpus(cpus);
    dispatcher_->roster().on_packet(workers_[id], packet, now_);
    from(id).mutable_ready();
  }

  v1::Message& from(WorkerId id) { return workers_[id]->link.add(); }

  void report(WorkerId id, std::uint64_t group) {
    const v1::Start& start = workers_[id]->starts.at(group);
    v1::Report& report = *from(id).mutable_report();
    report.set_group(group);
    report.set_trial(start.trial());
    report.set_attempt(start.attempt());
    report.set_epoch(1);
    (*report.mutable_metrics())["val_loss"] = 1;
  }

  void end(WorkerId id, std::uint64_t group, v1::AttemptEnded::Cause cause) {
    if (cause == v1::AttemptEnded::FINISHED) report(id, group);
    v1::AttemptEnded& ended = *from(id).mutable_attempt_ended();
    ended.set_group(group);
    ended.set_cause(cause);
    if (cause != v1::AttemptEnded::FINISHED) closed(id, group);
  }

  void closed(WorkerId id, std::uint64_t group) {
    from(id).mutable_group_closed()->set_group(group);
  }

  // One turn of the scheduler's loop. Returns the orders that the worker is given.
  std::vector<std::string> turn(WorkerId watched) {
    for (const auto& [id, worker] : workers_) {
      dispatcher_->roster().on_packet(worker, worker->link.take_packet(), now_);
    }
    dispatcher_->dispatch(now_);
    dispatcher_->roster().flush(now_);
    std::vector<std::string> orders;
    for (const v1::Message& message : std::exchange(workers_[watched]->inbox, {})) {
      if (const v1::OpenGroup& open = message.open_group(); message.has_open_group()) {
        orders.push_back(fmt::format("open {} at seat {}", open.group(), open.seats(0).number()));
      } else if (const v1::Start& start = message.start(); message.has_start()) {
        workers_[watched]->starts[start.group()] = start;
        orders.push_back(fmt::format("trial {} in {}", start.trial(), start.group()));
      } else if (message.has_close_group()) {
        orders.push_back(fmt::format("close {}", message.close_group().group()));
      } else if (message.has_dismiss() || message.has_to_ranks()) {
        orders.emplace_back(message.has_dismiss() ? "dismiss" : "relay");
      }
    }
    return orders;
  }

  Cause first_cause() const { return *sweep_->catalog.attempts(0).at(0).cause; }

  double now_ = 0;
  std::optional<MemorySweep> sweep_;
  std::optional<Dispatcher> dispatcher_;
  std::map<WorkerId, std::shared_ptr<ScriptedWorker>> workers_;
};

TEST_F(DispatcherTest, FillsEverySeatAndKeepsGroupsWarm) {
  begin("trials: 3\nresources: {ranks: 2}");
  join(1, 5);
  EXPECT_THAT(turn(1),
              ElementsAre("open 1 at seat 0", "trial 0 in 1", "open 2 at seat 2", "trial 1 in 2"));
  EXPECT_EQ(dispatcher_->demand(9).seats, 2);
  end(1, 2, v1::AttemptEnded::FINISHED);
  EXPECT_THAT(turn(1), ElementsAre("trial 2 in 2"));
  EXPECT_EQ(dispatcher_->demand(9).seats, 0);
}

TEST_F(DispatcherTest, GivesEachTrialANewGroupIfProcessesAreNotToBeReused) {
  begin("trials: 2\nreuse_processes: false");
  join(1, 1);
  turn(1);
  end(1, 1, v1::AttemptEnded::FINISHED);
  EXPECT_THAT(turn(1), ElementsAre("close 1"));
  closed(1, 1);
  EXPECT_THAT(turn(1), ElementsAre("open 2 at seat 0", "trial 1 in 2"));
}

TEST_F(DispatcherTest, RefusesAWorkerThatCouldHoldNoRank) {
  begin("resources: {cpus: 4}");
  join(1, 2);
  EXPECT_EQ(workers_[1]->end.value().kind, StreamEnd::Kind::kRefused);
}

TEST_F(DispatcherTest, RelaysWithinAGroupThatSpansHostsAndClosesItWhenOneIsLost) {
  begin("resources: {ranks: 2}");
  join(1, 1);
  join(2, 1);
  EXPECT_THAT(turn(2), ElementsAre("open 1 at seat 0"));
  from(1).mutable_to_ranks()->set_group(1);
  EXPECT_THAT(turn(2), ElementsAre("relay"));
  dispatcher_->roster().drop(1, Cause::kWorkerLost, "gone", now_);
  EXPECT_THAT(turn(2), ElementsAre("close 1"));
  EXPECT_EQ(sweep_->catalog.trial(0).retries, 1);
}

TEST_F(DispatcherTest, AWorkerThatLeavesCostsNoRetryAndIsThenDismissed) {
  begin("trials: 1");
  join(1, 1);
  turn(1);
  from(1).mutable_leaving();
  EXPECT_THAT(turn(1), ElementsAre("close 1"));
  end(1, 1, v1::AttemptEnded::CRASH);
  EXPECT_THAT(turn(1), ElementsAre("dismiss"));
  EXPECT_EQ(first_cause(), Cause::kPreempted);
  EXPECT_EQ(sweep_->catalog.trial(0).retries, 0);
}

TEST_F(DispatcherTest, ATrialThatRunsOutOfMemoryAsItsWorkerLeavesIsNotBlamed) {
  begin("trials: 1");
  join(1, 1);
  turn(1);
  from(1).mutable_leaving();
  v1::AttemptEnded& ended = *from(1).mutable_attempt_ended();
  ended.set_group(1);
  ended.set_cause(v1::AttemptEnded::ERROR);
  ended.set_resource_fault(v1::OUT_OF_HOST_MEMORY);
  turn(1);
  EXPECT_EQ(first_cause(), Cause::kPreempted);
}

TEST_F(DispatcherTest, AWorkerFoundDeadAfterTheSchedulersOwnAbsenceCostsNoRetry) {
  begin("trials: 1");
  join(1, 1);
  turn(1);
  dispatcher_->roster().expire(now_);
  dispatcher_->roster().drop(1, Cause::kWorkerLost, "gone", now_ + 3600);
  EXPECT_EQ(first_cause(), Cause::kInterrupted);
}

TEST_F(DispatcherTest, KeepsTheSeatsOfASlotInDoubtEmptyUntilItIsCleared) {
  begin("trials: 9");
  join(1, 2);
  turn(1);
  report(1, 1);
  for (const int group : {2, 3}) {
    end(1, group, v1::AttemptEnded::ERROR);
    EXPECT_THAT(turn(1), testing::Contains(fmt::format("open {} at seat 1", group + 1)));
  }
  end(1, 4, v1::AttemptEnded::ERROR);
  EXPECT_THAT(turn(1), ElementsAre("close 4"));
  EXPECT_THAT(turn(1), IsEmpty());
  end(1, 1, v1::AttemptEnded::FINISHED);
  EXPECT_THAT(turn(1), ElementsAre("trial 3 in 1"));
  end(1, 1, v1::AttemptEnded::ERROR);
  EXPECT_THAT(turn(1), ElementsAre("close 1", "open 5 at seat 0", "trial 4 in 5",
                                   "open 6 at seat 1", "trial 5 in 6"));
}

}  // namespace
}  // namespace rung
