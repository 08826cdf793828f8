#include "scheduler/service/wire.h"

#include <gmock/gmock.h>

namespace rung {
namespace {

using testing::ElementsAre;

TEST(IpsWithinGroup, AreThoseThatTheOtherHostsCanReach) {
  v1::Hello near, far;
  near.set_own_ip("127.0.0.1");
  far.set_own_ip("10.0.0.2");
  far.set_scheduler_ip("10.0.0.1");
  EXPECT_THAT(ips_within_group({far}), ElementsAre("127.0.0.1"));
  EXPECT_THAT(ips_within_group({near, near}), ElementsAre("127.0.0.1", "127.0.0.1"));
  EXPECT_THAT(ips_within_group({near, far}), ElementsAre("10.0.0.1", "10.0.0.2"));
  EXPECT_THAT(ips_within_group({far, near}), ElementsAre("10.0.0.2", "10.0.0.1"));
}

}  // namespace
}  // namespace rung
