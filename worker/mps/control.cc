#include "worker/mps/control.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "base/clock.h"
#include "base/errors.h"
#include "base/process.h"

namespace rung {
namespace {

constexpr double kSecondsForMps = 4;

std::vector<pid_t> process_ids_in(const std::optional<std::string>& answer) {
  std::vector<pid_t> ids;
  std::istringstream lines(answer.value_or(""));
  for (pid_t id = 0; lines >> id;) ids.push_back(id);
  return ids;
}

}  // namespace

std::optional<std::string> MpsControl::ask(const std::string& command, double deadline) const try {
  // A question that is asked beside another may get an empty answer.
  const Descriptor turn(::open(pipes_.c_str(), O_RDONLY | O_CLOEXEC));
  while (turn && ::flock(turn.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (monotonic_seconds() > deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  ProcessResult result =
      run_process({.command = {kMpsProgram}, .environment = {{"CUDA_MPS_PIPE_DIRECTORY", pipes_}}},
                  command + '\n', deadline - monotonic_seconds());
  return result.status.ok() ? std::optional(std::move(result.output)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

bool MpsControl::is_up(double seconds_to_answer) const {
  return ask("get_server_list", monotonic_seconds() + seconds_to_answer).has_value();
}

void MpsControl::terminate_clients(const std::vector<pid_t>& processes) const {
  const auto ask_soon = [this](const std::string& command) {
    return ask(command, monotonic_seconds() + kSecondsForMps);
  };
  for (const pid_t server : process_ids_in(ask_soon("get_server_list"))) {
    for (const pid_t client : process_ids_in(ask_soon(fmt::format("get_client_list {}", server)))) {
      if (std::ranges::count(processes, client) > 0)
        ask_soon(fmt::format("terminate_client {} {}", server, client));
    }
  }
}

void MpsControl::quit() const { ask("quit", monotonic_seconds() + kSecondsForMps); }

bool is_under_mps() { return std::getenv(kMpsVariable) != nullptr; }

void release_from_mps(const std::vector<pid_t>& processes) {
  const char* pipes = std::getenv(kMpsVariable);
  if (pipes != nullptr && !processes.empty()) MpsControl(pipes).terminate_clients(processes);
}

}  // namespace rung
