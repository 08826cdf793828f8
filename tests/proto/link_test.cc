#include "proto/link.h"

#include <gtest/gtest.h>

#include <array>
#include <numeric>

#include "base/random.h"

namespace rung {
namespace {

struct LinkEnd {
  Link link;
  int queued = 0;
  std::deque<v1::Packet> in_flight;  // Towards the other end.
  std::vector<int> received;

  void take_from(LinkEnd& other) {
    if (other.in_flight.empty()) return;
    for (const v1::Message& message : link.receive(other.in_flight.front())) {
      received.push_back(message.report().epoch());
    }
    other.in_flight.pop_front();
  }
};

TEST(Link, DeliversEachMessageOnceAndInOrderHoweverStreamsBreak) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::array<LinkEnd, 2> ends;
    for (int step = 0; step < 300; ++step) {
      const std::size_t side = random.below(2);
      LinkEnd& end = ends[side];
      const double dice = random.uniform();
      if (dice < 0.3) {
        end.link.add().mutable_report()->set_epoch(end.queued++);
      } else if (dice < 0.6) {
        end.in_flight.push_back(end.link.take_packet());
      } else if (dice < 0.9) {
        end.take_from(ends[1 - side]);
      } else {
        // What was on the old stream is lost from some point on, and the rest still arrives.
        end.in_flight.resize(random.below(end.in_flight.size() + 1));
        end.link.rewind();
      }
    }
    for (const int side : {0, 1, 0}) {
      ends[side].in_flight.push_back(ends[side].link.take_packet());
      while (!ends[side].in_flight.empty()) ends[1 - side].take_from(ends[side]);
    }
    for (const int side : {0, 1}) {
      std::vector<int> expected(ends[side].queued);
      std::iota(expected.begin(), expected.end(), 0);
      EXPECT_EQ(ends[1 - side].received, expected);
      EXPECT_TRUE(ends[side].link.is_acknowledged());
    }
  }
}

TEST(Link, SendsAgainOnlyWhatWasNotAcknowledged) {
  Link near, far;
  near.add();
  far.receive(near.take_packet());
  near.receive(far.take_packet());
  near.add();
  near.take_packet();
  EXPECT_FALSE(near.has_unsent());
  near.rewind();
  const v1::Packet again = near.take_packet();
  EXPECT_EQ(again.first(), 1U);
  EXPECT_EQ(again.messages_size(), 1);
}

}  // namespace
}  // namespace rung
