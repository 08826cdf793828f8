#include <gmock/gmock.h>

#include "base/event_loop.h"
#include "base/network.h"
#include "scheduler/service/roster.h"
#include "tests/scratch_folder.h"

namespace rung {
namespace {

using testing::HasSubstr;

// A roster behind a real server on loopback, with or without TLS.
class Joining : public testing::TestWithParam<Credentials::Reach>, private Roster::Listener {
 protected:
  struct Answer {
    int packets = 0;
    std::optional<StreamEnd> end;
  };

  // Says hello, and waits for a packet or the end of the stream.
  Answer knock(const Credentials& credentials, const v1::Hello& hello) {
    Answer answer;
    const Mailbox mailbox(loop_);
    ClientStream stream(
        Endpoint{"127.0.0.1", server_.port()}.text(), credentials,
        [&](const v1::Packet&) { mailbox.post([&] { ++answer.packets; }); },
        [&](const StreamEnd& end) { mailbox.post([&, end] { answer.end = end; }); });
    v1::Packet packet;
    *packet.mutable_hello() = hello;
    stream.send(packet);
    while (answer.packets == 0 && !answer.end) {
      loop_.run_once(1);
      roster_.flush(monotonic_seconds());
    }
    return answer;
  }

  void expect_end(const Answer& answer, StreamEnd::Kind kind, const std::string& words) {
    ASSERT_TRUE(answer.end);
    EXPECT_EQ(answer.end->kind, kind);
    EXPECT_THAT(answer.end->message, HasSubstr(words));
    EXPECT_EQ(answer.packets, 0);
    EXPECT_TRUE(roster_.members().empty());
  }

  static v1::Hello hello_of(const std::string& version) {
    v1::Hello hello;
    hello.set_version(version);
    return hello;
  }

  Credentials from_folder() const { return Credentials::load(folder_.path()); }
  int packets_read() const { return packets_read_; }
  Roster& roster() { return roster_; }

 private:
  std::string on_join(WorkerId /*id*/, const v1::Hello& /*hello*/) override { return ""; }
  void on_message(WorkerId /*id*/, const v1::Message& /*message*/) override {}
  void on_loss(WorkerId /*id*/, Cause /*cause*/, const std::string& /*description*/) override {}

  Credentials stored_credentials() const {
    Credentials credentials = Credentials::generate(GetParam());
    credentials.store(folder_.path());
    return credentials;
  }

  ScratchFolder folder_;
  EventLoop loop_;
  Roster roster_{*this, 30};
  int packets_read_ = 0;
  Server server_{"127.0.0.1:0", stored_credentials(),
                 [this](const std::shared_ptr<ServerStream>& stream, const v1::Packet& packet) {
                   loop_.post([this, stream, packet] {
                     ++packets_read_;
                     roster_.on_packet(stream, packet, monotonic_seconds());
                   });
                 }};
};

TEST_P(Joining, TakesAWorkerThatCanReadTheFolder) {
  EXPECT_EQ(knock(from_folder(), hello_of(RUNG_VERSION)).packets, 1);
  EXPECT_EQ(roster().members().size(), 1U);
}

TEST_P(Joining, ReadsNothingFromAWorkerWithAnotherToken) {
  Credentials credentials = from_folder();
  const std::string right = credentials.token;
  for (const std::string& token :
       {std::string(), right.substr(1), right + "0", "x" + right.substr(1)}) {
    credentials.token = token;
    expect_end(knock(credentials, hello_of("0.0.1")), StreamEnd::Kind::kRefused, "token");
  }
  EXPECT_EQ(packets_read(), 0);
}

TEST_P(Joining, NamesBothVersionsWhenTheyDiffer) {
  expect_end(knock(from_folder(), hello_of("0.0.1")), StreamEnd::Kind::kRefused,
             "this worker is rung 0.0.1, and the scheduler is rung " RUNG_VERSION);
}

TEST_P(Joining, TellsAWorkerThatItHasGivenUpToStartAfresh) {
  v1::Hello hello = hello_of(RUNG_VERSION);
  knock(from_folder(), hello);
  roster().drop(hello.worker(), Cause::kWorkerLost, "silent", monotonic_seconds());
  hello.set_returning(true);
  expect_end(knock(from_folder(), hello), StreamEnd::Kind::kForgotten, "given this worker up");
}

TEST_P(Joining, HearsNothingFromAWorkerThatTrustsAnotherCertificate) {
  Credentials credentials = from_folder();
  credentials.certificate = Credentials::generate(Credentials::Reach::kNetwork).certificate;
  EXPECT_TRUE(knock(credentials, hello_of(RUNG_VERSION)).end);
  EXPECT_EQ(packets_read(), 0);
}

INSTANTIATE_TEST_SUITE_P(PlainAndTls, Joining,
                         testing::Values(Credentials::Reach::kLoopback,
                                         Credentials::Reach::kNetwork));

}  // namespace
}  // namespace rung
