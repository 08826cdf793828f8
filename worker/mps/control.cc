#include "worker/mps/control.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <csignal>
#include <sstream>
#include <thread>

#include "base/clock.h"
#include "base/errors.h"
#include "base/process.h"

namespace rung {
namespace {

constexpr double kSecondsForMps = 4;
constexpr double kSecondsForTurn = 10;

std::vector<pid_t> process_ids_in(const std::optional<std::string>& answer) {
  std::vector<pid_t> ids;
  std::istringstream lines(answer.value_or(""));
  for (pid_t id = 0; lines >> id;) ids.push_back(id);
  return ids;
}

}  // namespace

std::optional<std::string> MpsControl::ask(const std::string& command, double seconds) const try {
  const ProcessResult result =
      run_process({.command = {kMpsProgram}, .environment = {{kPipesVariable, pipes_}}},
                  command + '\n', seconds);
  return result.status.ok() ? std::optional(result.output) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

Descriptor MpsControl::take_turn() const {
  const double deadline = monotonic_seconds() + kSecondsForTurn;
  Descriptor turn(::open(pipes_.c_str(), O_RDONLY | O_CLOEXEC));
  while (turn && ::flock(turn.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         monotonic_seconds() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return turn;
}

bool MpsControl::is_up(double seconds_to_answer) const {
  const Descriptor turn = take_turn();
  return ask("get_server_list", seconds_to_answer).has_value();
}

void MpsControl::terminate_clients(const std::vector<pid_t>& processes) const {
  const Descriptor turn = take_turn();
  for (const pid_t server : process_ids_in(ask("get_server_list", kSecondsForMps))) {
    for (const pid_t client :
         process_ids_in(ask(fmt::format("get_client_list {}", server), kSecondsForMps))) {
      if (std::ranges::count(processes, client) == 0) continue;
      ::kill(client,
             SIGCONT);  // A script may be frozen, and the server may need an answer from it.
      ask(fmt::format("terminate_client {} {}", server, client), kSecondsForMps);
    }
  }
}

void MpsControl::quit() const { ask("quit", kSecondsForMps); }

bool is_under_mps() { return std::getenv(kMpsVariable) != nullptr; }

void release_from_mps(const std::vector<pid_t>& processes) {
  const char* pipes = std::getenv(kMpsVariable);
  if (pipes != nullptr && !processes.empty()) MpsControl(pipes).terminate_clients(processes);
}

}  // namespace rung
