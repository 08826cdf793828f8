#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/errors.h"
#include "base/json.h"
#include "base/line_socket.h"

// A rank's end of docs/reference/trial-protocol.md, for the C++ library and for rung-script.

namespace rung {

inline constexpr int kTrialProtocolVersion = 1;

// The worker closed the socket, and the process should exit.
class WorkerGone : public Error {
 public:
  WorkerGone() : Error("the worker has closed the trial's socket") {}
};

class Channel {
 public:
  virtual ~Channel() = default;

  // Both throw WorkerGone. Any thread may send.
  virtual void send(const Json& message) = 0;
  virtual Json receive() = 0;
};

class WorkerChannel : public Channel {
 public:
  // Nothing in a process that no worker started.
  static std::optional<WorkerChannel> inherited();

  void send(const Json& message) override;
  Json receive() override;
  const LineSocket& socket() const { return socket_; }

 private:
  explicit WorkerChannel(int fd) : socket_(Descriptor(fd)) {}

  LineSocket socket_;
  std::unique_ptr<std::mutex> sending_ = std::make_unique<std::mutex>();
};

// One attempt's messages.
class TrialClient {
 public:
  enum class Action { kContinue, kPause, kStop };

  // `trial` is the worker's message of that type.
  TrialClient(Channel& channel, Json trial);

  const Json& trial() const { return trial_; }
  // The last that has been reported.
  int epoch() const { return epoch_; }
  // Where the next epoch's files go.
  const std::optional<Path>& checkpoint_dir() const { return checkpoint_dir_; }

  // Sends a message, and waits for its answer.
  Json ask(const Json& message, std::string_view answer_type);
  // Ends the next epoch. `fields` are the message's optional ones.
  Action report(const std::map<std::string, double>& metrics, Json fields);

 private:
  Channel& channel_;
  Json trial_;
  int epoch_;
  std::optional<Path> checkpoint_dir_;
};

// Nothing if the field is absent or null.
std::optional<Path> path_in(const Json& message, const char* field);

// The `failed` message that tells of an exception.
Json failure_message(const std::exception& error);

// Says hello, and then runs trials until the worker hangs up. `run` takes the `trial` message, and
// returns the `done` or `failed` message.
void serve_trials(Channel& channel, const std::function<Json(Json trial)>& run);

}  // namespace rung
