#include "worker/worker.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "cli/sweep_run.h"
#include "scheduler/service/published_address.h"

namespace rung::cli {
namespace {

struct JoinArguments {
  std::string address;
  std::optional<std::string> dir;
  std::optional<std::int64_t> cpus;
  std::string job;
  std::optional<std::int64_t> parent;
};

int join_sweep(const JoinArguments& arguments) {
  if (arguments.parent) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != *arguments.parent) return kFailure;
  }
  std::signal(SIGPIPE, SIG_IGN);
  const Endpoint address = Endpoint::parse(arguments.address);
  if (address.host.empty() || address.port == 0) {
    throw InputError("--connect is {}; give the HOST:PORT that `rung run --listen` printed.",
                     arguments.address);
  }
  const WorkerExit exit = run_worker(
      {.address = address,
       .folder = arguments.dir ? Path(*arguments.dir) : find_sweep_listening_on(address).root(),
       .cpus = WorkerArguments{.cpus = arguments.cpus}.supply().cpus,
       .job = arguments.job,
       .is_child = arguments.parent.has_value()});
  return exit == WorkerExit::kSignalled ? kInterrupted : kSuccess;
}

void define_worker(Command& command) {
  auto& arguments = command.make_options<JoinArguments>();
  command.required("--connect", "ADDRESS", arguments.address, "The scheduler's HOST:PORT");
  command.option("--dir", "DIR", arguments.dir,
                 "The sweep folder, as this host sees it (default: look for it)");
  command.option("--cpus", "N", arguments.cpus, "CPUs to offer (default: all)");
  command.option("--job", "NAME", arguments.job, "For launchers: their name for this worker");
  command.option("--parent", "PID", arguments.parent,
                 "For launchers: die with this parent process");
  command.action([&arguments] { return join_sweep(arguments); });
}

const CommandEntry kWorkerEntry{Section::kRun, "worker", "Join a running sweep from this host",
                                &define_worker};

}  // namespace
}  // namespace rung::cli
