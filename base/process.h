#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/files.h"

namespace rung {

struct ExitStatus {
  int code = 0;
  int signal = 0;  // The signal that killed the process, or 0.

  bool ok() const { return code == 0 && signal == 0; }
  // "exited with status 1", "was killed by SIGKILL".
  std::string describe() const;
};

struct ProcessOptions {
  std::vector<std::string> command;  // Looked up on PATH; never given to a shell.
  Path folder;
  std::map<std::string, std::string> environment;  // On top of this process's.
  std::map<int, int> descriptors;                  // The child's number for each of ours.
  bool own_session = false;                        // Out of reach of the terminal's Ctrl-C.
};

// A child process. Destroying it kills it, with its process group if it leads one.
class Process {
 public:
  // Throws Error if the program cannot be started. Standard input is empty unless given.
  explicit Process(const ProcessOptions& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return pid_; }
  void signal(int number) const;
  // Thread-safe. The process id stays reserved until destruction, so `signal` never hits another.
  ExitStatus wait() const;
  // Waits at most so long. Returns whether the process has ended.
  bool ends_within(double seconds) const;
  // Calls back, on another thread, when the process ends.
  void on_exit(std::function<void(ExitStatus)> callback);

 private:
  pid_t pid_ = 0;
  bool own_session_;
  std::thread waiter_;
};

struct ProcessResult {
  ExitStatus status;
  std::string output;
  std::string errors;
  bool timed_out = false;
};

// Runs a program to its end on `input`, capturing those outputs that `options` does not redirect.
// It is killed after `timeout` seconds.
ProcessResult run_process(ProcessOptions options, std::string_view input = {},
                          std::optional<double> timeout = std::nullopt);

// Empty for a process that has gone.
std::vector<pid_t> threads_of(pid_t process);
std::vector<pid_t> children_of(pid_t parent);
// A process and all its descendants.
std::vector<pid_t> family_of(pid_t root);
std::vector<pid_t> descendants_of(pid_t root);

// rung's programs are installed side by side, in this folder.
const Path& programs_folder();
Path sibling_program(std::string_view name);

// Where a command's first word leads, given the folder that it will run in.
std::optional<Path> find_program(const std::string& name, const Path& folder);

}  // namespace rung
