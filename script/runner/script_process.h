#pragma once

#include <array>
#include <functional>
#include <set>

#include "base/event_loop.h"
#include "script/runner/fork_server.h"

namespace rung {

// One run of the user's program, with all that it starts. Its output is copied to ours, which is
// the trial's log. Destroying it kills whatever is left.
//
// In step mode the kernel stops the program within each write to its output, and it stays so until
// `proceed`. Whatever is then in its folder was written before that output, and nothing after it.
class ScriptProcess {
 public:
  // `forks` may be null.
  ScriptProcess(ProcessOptions options, ForkServer* forks, bool in_step);
  ScriptProcess(const ScriptProcess&) = delete;
  ScriptProcess& operator=(const ScriptProcess&) = delete;
  ~ScriptProcess();

  // Waits for output, the program's end, one of `also_watch` to be readable, or `seconds`; and
  // returns any output. Once `status` is set, all of it has been returned.
  std::string wait(double seconds, const std::vector<int>& also_watch = {});
  const std::optional<ExitStatus>& status() const { return status_; }

  // In step mode: stops the program, as its own output would. Returns any that came first.
  std::string freeze();
  void proceed();
  // The files that it has open for writing.
  std::set<Path> open_files() const;

  // Asks it to end, and kills it if it has not done so within a few seconds.
  // `once_asked` is called when the signal has been sent.
  void terminate(const std::function<void()>& once_asked = [] {});

 private:
  std::string read_output();
  bool is_stopped() const;
  void await_stop() const;
  void leave_mps();
  void signal_all(int number) const;

  EventLoop loop_;
  ForkServer* forks_ = nullptr;  // Null unless it was forked.
  bool in_step_;
  bool frozen_ = false;
  double last_nudge_ = 0;
  Descriptor output_;
  std::array<Descriptor, 2> lifeline_;
  std::optional<ExitStatus> status_;
  std::set<pid_t> bystanders_;  // Our children from before.
  pid_t id_ = 0;
  std::optional<Process> process_;
};

}  // namespace rung
