#pragma once

#include <optional>

#include "base/files.h"
#include "base/json_fwd.h"

namespace rung {

// Lines of JSON over a stream socket. For one thread.
class LineSocket {
 public:
  explicit LineSocket(Descriptor socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }

  // False if the other end has gone.
  bool send(const Json& message);
  // Blocks. Nothing if the other end has gone.
  std::optional<Json> receive();
  // Whether `receive` would not have to wait for the other end to begin.
  bool is_ready() const;

 private:
  Descriptor socket_;
  std::string unread_;
};

}  // namespace rung
