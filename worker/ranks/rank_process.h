#pragma once

#include <optional>

#include "base/event_loop.h"
#include "base/process.h"
#include "worker/ranks/rank_log.h"

namespace rung {

// One trainer process under its guard, with its socket and output. For the loop's thread; nothing
// here blocks on the trainer. Destroying it kills the trainer and all that it started.
class RankProcess {
 public:
  struct Options {
    std::vector<std::string> command;
    Path workdir;
    std::map<std::string, std::string> environment;
    std::vector<int> cpus;
    int mps_lease = -1;
  };

  // `on_exit` comes last, when none of the rank's descendants is left.
  RankProcess(EventLoop& loop, Options options, std::function<void(const std::string&)> on_line,
              std::function<void(ExitStatus)> on_exit);
  ~RankProcess();

  void send(std::string_view line);
  // Closes the socket, which asks the trainer to exit.
  void hang_up();
  void kill();
  bool is_running() const { return process_.has_value(); }
  // Needs `is_running`.
  pid_t guard() const { return process_->id(); }

  // With everything that the rank has printed so far.
  RankLog& log();

 private:
  void read_socket();
  void write_socket();
  void watch_socket();
  bool read_output();

  EventLoop& loop_;
  Mailbox mailbox_;
  std::function<void(const std::string&)> on_line_;
  Descriptor socket_;
  Descriptor output_;
  std::string incoming_;
  std::string outgoing_;
  RankLog log_;
  bool was_killed_ = false;
  std::optional<Process> process_;
};

}  // namespace rung
