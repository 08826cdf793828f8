#include "base/network.h"

#include <gtest/gtest.h>

#include "base/errors.h"

namespace rung {
namespace {

TEST(Endpoint, TakesEitherPartAlone) {
  EXPECT_EQ(Endpoint::parse("node1:7700"), (Endpoint{"node1", 7700}));
  EXPECT_EQ(Endpoint::parse("10.0.0.1"), (Endpoint{"10.0.0.1", 0}));
  EXPECT_EQ(Endpoint::parse(":7700"), (Endpoint{"", 7700}));
  EXPECT_EQ(Endpoint::parse("7700"), (Endpoint{"", 7700}));
  EXPECT_EQ(Endpoint::parse("[::1]"), (Endpoint{"::1", 0}));
  EXPECT_EQ(Endpoint::parse("[::1]:7700").text(), "[::1]:7700");
}

TEST(Endpoint, RefusesWhatIsNoAddress) {
  for (const char* text : {"", "a:", "a:b", "a:-1", "a:65536", "::1", "[::1:7", "tcp://a:1"}) {
    EXPECT_THROW(Endpoint::parse(text), InputError) << text;
  }
}

TEST(Network, FindsTheInterfaceOfARoute) {
  EXPECT_EQ(interface_with(own_ip_towards("127.0.0.1")), "lo");
}

}  // namespace
}  // namespace rung
