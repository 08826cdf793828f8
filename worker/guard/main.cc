// rung-guard WORKER_PID CPUS COMMAND...
//
// Stands between a worker and one rank, so that nothing the rank starts outlives either of them:
// not even a daemon, and not even if the worker is killed outright. It ends as the rank ended.
// CPUS is a comma-separated list to pin the rank to, or empty.
//
// rung-guard --mps PIPES
//
// Does the same for an MPS daemon, which it ends when its standard input closes. It then removes
// the folder PIPES.

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "base/errors.h"
#include "base/process.h"
#include "worker/mps/control.h"
#include "worker/ranks/guard_signal.h"

namespace {

void pin_to(const char* list) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  std::istringstream numbers(list);
  for (int cpu = 0; numbers >> cpu; numbers.ignore()) CPU_SET(cpu, &cpus);
  if (CPU_COUNT(&cpus) > 0) ::sched_setaffinity(0, sizeof cpus, &cpus);
}

[[noreturn]] void become_rank(pid_t guard, const char* cpus, char** command) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != guard) ::_exit(1);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  pin_to(cpus);
  // When memory runs out, a rank can run again. The scheduler and the user's other programs cannot.
  int badness = 0;
  std::ifstream("/proc/self/oom_score_adj") >> badness;
  std::ofstream("/proc/self/oom_score_adj") << std::min(badness + 500, 1000);
  ::execvp(command[0], command);
  std::fprintf(stderr, "cannot run %s: %s\n", command[0], std::strerror(errno));
  ::_exit(127);
}

void kill_children() {
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", gone)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    std::string status;
    if (pid <= 0 || !std::getline(std::ifstream(entry.path() / "stat"), status, '\0')) continue;
    // "pid (name) state parent ...", where the name may hold anything.
    char state = 0;
    pid_t parent = 0;
    std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> parent;
    if (parent == ::getpid()) ::kill(pid, SIGKILL);
  }
}

// Orphans come to us, so killing children until there are none kills every descendant.
void kill_descendants() {
  while (::waitpid(-1, nullptr, WNOHANG) >= 0) {
    kill_children();
    ::waitpid(-1, nullptr, 0);
  }
}

void release_descendants_from_mps() {
  if (rung::is_under_mps()) rung::release_from_mps(rung::descendants_of(::getpid()));
}

int await_rank(pid_t rank, const sigset_t& signals) {
  while (true) {
    if (::sigwaitinfo(&signals, nullptr) == rung::kGuardStopSignal) {
      release_descendants_from_mps();
      ::kill(rank, SIGKILL);
    }
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == rank) return status;
    }
  }
}

int end_like(int status, const sigset_t& signals) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  sigset_t others = signals;
  ::sigdelset(&others, WTERMSIG(status));
  ::sigprocmask(SIG_SETMASK, &others, nullptr);
  ::raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

// Returns how the daemon ended.
rung::ExitStatus keep_mps_daemon(const char* pipes) try {
  const rung::Process daemon({.command = {rung::kMpsProgram, "-f"}});
  pollfd leases{.fd = STDIN_FILENO};
  while (!daemon.ends_within(0) && ::poll(&leases, 1, 50) <= 0) continue;
  if (!daemon.ends_within(0)) rung::MpsControl(pipes).quit();
  if (!daemon.ends_within(0.5)) daemon.signal(SIGKILL);
  return daemon.wait();
} catch (const rung::Error&) {
  return {.code = 127};
}

int guard_mps_daemon(const char* pipes) {
  const rung::ExitStatus status = keep_mps_daemon(pipes);
  kill_descendants();
  std::error_code ignored;
  std::filesystem::remove_all(pipes, ignored);
  return status.signal != 0 ? 128 + status.signal : status.code;
}

}  // namespace

int main(int argc, char** argv) {
  const bool for_mps = argc == 3 && std::string_view(argv[1]) == "--mps";
  if (argc < 4 && !for_mps) {
    std::fputs("rung-guard is started by rung; see `rung --help`.\n", stderr);
    return 2;
  }
  sigset_t signals;
  ::sigfillset(&signals);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (for_mps) return guard_mps_daemon(argv[2]);
  ::fcntl(rung::kMpsLeaseDescriptor, F_SETFD, FD_CLOEXEC);
  ::prctl(PR_SET_PDEATHSIG, rung::kGuardStopSignal);
  if (std::to_string(::getppid()) != argv[1]) return 1;

  const pid_t guard = ::getpid();
  const pid_t rank = ::fork();
  if (rank == 0) become_rank(guard, argv[2], argv + 3);
  if (rank < 0) {
    std::perror("cannot start a rank");
    return 1;
  }
  const int status = await_rank(rank, signals);
  release_descendants_from_mps();
  kill_descendants();
  return end_like(status, signals);
}
