#include "trainer/runtime/channel.h"

#include <fcntl.h>
#include <poll.h>

#include <cstdlib>
#include <utility>

#include "base/line_socket.h"
#include "base/text.h"
#include "rung/trial.h"

namespace rung {
namespace {

class SocketChannel : public Channel {
 public:
  explicit SocketChannel(int fd) : socket_(Descriptor(fd)) {
    // A child that held the socket open would hide this process's death.
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) {
      throw Error(
          "RUNG_TRIAL_FD is {}, which is not open; whatever starts this program must pass "
          "that descriptor on",
          fd);
    }
  }

  void send(const Json& message) override {
    if (!socket_.send(message)) throw WorkerGone();
  }

  Json receive() override {
    std::optional<Json> message = socket_.receive();
    if (!message) throw WorkerGone();
    return std::move(*message);
  }

  void linger(std::chrono::milliseconds longest) override {
    pollfd closed{.fd = socket_.descriptor(), .events = POLLRDHUP};
    poll(&closed, 1, static_cast<int>(longest.count()));
  }

 private:
  LineSocket socket_;
};

// Prints the metrics, and asks for no checkpoints.
class StandaloneChannel : public Channel {
 public:
  explicit StandaloneChannel(Standalone trial) : trial_(std::move(trial)) {}

  void send(const Json& message) override {
    if (message.at("type") == "hello") {
      reply_ = {{"type", "trial"},  {"trial", 0},
                {"attempt", 1},     {"config", trial_.config},
                {"seed", 0},        {"sweep_seed", 0},
                {"epoch", 0},       {"max_epochs", trial_.max_epochs},
                {"sweep_dir", "."}, {"device", "cpu"},
                {"rank", 0},        {"world_size", 1},
                {"local_rank", 0},  {"local_world_size", 1},
                {"num_nodes", 1}};
    } else if (message.at("type") == "report") {
      const int epoch = message.at("epoch");
      fmt::print("epoch {}: {}\n", epoch, printable(to_text(message.at("metrics"))));
      reply_ = {{"type", "decision"}, {"action", epoch < trial_.max_epochs ? "continue" : "stop"}};
    }
  }

  Json receive() override {
    if (reply_.is_null()) throw WorkerGone();
    return std::exchange(reply_, nullptr);
  }

 private:
  Standalone trial_;
  Json reply_;
};

}  // namespace

std::unique_ptr<Channel> open_channel(const Standalone& standalone) {
  const char* descriptor = std::getenv("RUNG_TRIAL_FD");
  if (descriptor == nullptr) return std::make_unique<StandaloneChannel>(standalone);
  return std::make_unique<SocketChannel>(std::stoi(descriptor));
}

}  // namespace rung
