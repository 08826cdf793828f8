#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "base/errors.h"
#include "base/json.h"

namespace rung {

struct Standalone;

// The worker closed the socket, and the process should exit.
class WorkerGone : public Error {
 public:
  WorkerGone() : Error("the worker has closed the trial's socket") {}
};

// The trainer's end of docs/reference/trial-protocol.md.
class Channel {
 public:
  virtual ~Channel() = default;

  // Both throw WorkerGone.
  virtual void send(const Json& message) = 0;
  virtual Json receive() = 0;

  // Gives the worker up to this long to end the process.
  virtual void linger(std::chrono::milliseconds /*longest*/) {}
};

// The worker's socket or, in a process that no worker started, a stand-in that deals out one trial.
std::unique_ptr<Channel> open_channel(const Standalone& standalone);

}  // namespace rung
