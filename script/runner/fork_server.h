#pragma once

#include "base/line_socket.h"
#include "base/process.h"

namespace rung {

// A Python that has imported a script's heavy libraries, and forks a process for each trial. Its
// side is the package in fork_server/.
class ForkServer {
 public:
  // Starts nothing unless `words` are `python FILE ...` or `python -m MODULE ...`.
  ForkServer(const std::vector<std::string>& words, const Path& workdir);

  bool is_running() const { return server_.has_value(); }
  // Waits until it has imported what it can, or has given up.
  void warm_up();

  // Starts the script in a session of its own, with `output` as its standard output and error.
  // Nothing if it needs a fresh process.
  std::optional<pid_t> fork(const ProcessOptions& script, const Descriptor& output);

  // Readable when the script has ended.
  int descriptor() const { return socket_->descriptor(); }
  bool has_exit_status() const { return socket_->is_ready(); }
  ExitStatus take_exit_status();

 private:
  void give_up();

  std::vector<std::string> head_;  // The words up to the file or the module.
  std::size_t interpreter_words_ = 0;
  bool greeted_ = false;
  std::optional<LineSocket> socket_;
  std::optional<Process> server_;
};

}  // namespace rung
