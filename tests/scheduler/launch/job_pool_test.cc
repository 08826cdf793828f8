#include "scheduler/launch/job_pool.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Phase = QueuedJob::Phase;

JobPool pool_with(const std::vector<std::string>& jobs) {
  JobPool pool({.most_jobs = 3, .seats_per_job = 2, .idle_timeout = 10});
  for (const std::string& job : jobs) pool.on_submitted(job, 0);
  return pool;
}

TEST(JobPool, AsksForWhatTrialsCouldFillUpToItsLimit) {
  EXPECT_EQ(pool_with({}).plan({.seats = 0}, 0).submit, 0);
  EXPECT_EQ(pool_with({}).plan({.seats = 3}, 0).submit, 2);
  EXPECT_EQ(pool_with({"1"}).plan({.seats = 3}, 0).submit, 1);
  EXPECT_EQ(pool_with({"1"}).plan({.seats = 99, .workers = {{"1"}}}, 0).submit, 2);
}

TEST(JobPool, ReplacesJobsThatEndAndSaysWhoIsToBlame) {
  JobPool pool = pool_with({"1", "2", "3"});
  pool.plan({.seats = 9, .workers = {{"1"}, {"2"}, {"3"}}}, 0);
  const auto endings = pool.on_queue(
      {{{"1"}, Phase::kTakenAway}, {{"2"}, Phase::kDied}, {{"3"}, Phase::kSuspended}}, 1);
  ASSERT_EQ(endings.size(), 3U);
  EXPECT_EQ(endings[0].cause, Cause::kPreempted);
  EXPECT_EQ(endings[1].cause, Cause::kWorkerLost);
  EXPECT_EQ(endings[2].cause, Cause::kPreempted);
  EXPECT_THAT(pool.take_cancellations(), ElementsAre("3"));
  EXPECT_EQ(pool.plan({.seats = 9}, 1).submit, 3);
}

TEST(JobPool, CancelsStrangersAndJobsWhoseWorkerWentSilent) {
  JobPool pool = pool_with({"1"});
  pool.plan({.workers = {{"1", true}}}, 0);
  pool.plan({}, 1);
  pool.on_queue({{{"7"}, Phase::kWaiting}, {{"8"}, Phase::kEnding}, {{"9"}, Phase::kDied}}, 1);
  EXPECT_THAT(pool.take_cancellations(), ElementsAre("1", "7"));
}

TEST(JobPool, GivesTheQueueTimeToShowANewJob) {
  JobPool pool = pool_with({"1"});
  EXPECT_THAT(pool.on_queue({}, 1), IsEmpty());
  EXPECT_EQ(pool.on_queue({}, JobPool::kSecondsUntilMissed).size(), 1U);
}

TEST(JobPool, LetsIdleWorkersGoUnlessATrialWaitsForThem) {
  JobPool pool = pool_with({"1", "2"});
  const std::vector<Demand::Worker> workers = {{"1", true}, {"2", false}};
  pool.plan({.workers = workers}, 0);
  EXPECT_THAT(pool.plan({.seats = 1, .workers = workers}, 20).release, IsEmpty());
  EXPECT_THAT(pool.plan({.workers = workers}, 29).release, IsEmpty());
  EXPECT_THAT(pool.plan({.workers = workers}, 30).release, ElementsAre("2"));
}

TEST(JobPool, WithdrawsTheNewestOfTheJobsThatNoTrialNeeds) {
  JobPool pool = pool_with({"9", "10"});
  pool.plan({.seats = 1}, 9);
  EXPECT_THAT(pool.take_cancellations(), IsEmpty());
  pool.plan({.seats = 1}, 10);
  EXPECT_THAT(pool.take_cancellations(), ElementsAre("10"));
}

TEST(JobPool, GivesUpOnAFirstRejectionButWaitsOutALimit) {
  JobPool fresh = pool_with({}), limited = pool_with({"1"});
  fresh.on_rejected("no such partition", 0);
  EXPECT_THROW(fresh.plan({.seats = 9}, 0), Error);
  for (int i = 0; i < 5; ++i) limited.on_rejected("too many jobs", 0);
  EXPECT_EQ(limited.plan({.seats = 9}, 1).submit, 0);
  EXPECT_EQ(limited.plan({.seats = 9}, JobPool::kSecondsToHoldOff).submit, 2);
}

TEST(JobPool, GivesUpOnFailedStartsOnlyWhenNoWorkerIsLeft) {
  JobPool pool = pool_with({"1"});
  const Demand demand{.seats = 9, .workers = {{"1", true}}};
  pool.plan(demand, 0);
  for (int i = 0; i < JobPool::kMostSetbacks; ++i) pool.on_failed_start("bad node", 0);
  EXPECT_EQ(pool.plan(demand, 1).submit, 0);
  EXPECT_THAT([&] { pool.plan({.seats = 9}, 2); },
              testing::ThrowsMessage<Error>(testing::StrEq("bad node")));
}

}  // namespace
}  // namespace rung
