#include "worker/worker.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "cli/sweep_run.h"
#include "scheduler/service/published_address.h"

namespace rung::cli {
namespace {

struct JoinArguments {
  std::optional<std::string> address;
  std::optional<std::string> invitation;
  std::optional<std::string> dir;
  std::optional<std::int64_t> cpus;
  std::optional<std::string> data;
  std::optional<std::string> scratch;
  std::optional<std::string> wait;
  std::string job;
  std::optional<std::int64_t> parent;
};

Endpoint address_to_connect_to(const std::string& text) {
  Endpoint address = Endpoint::parse(text);
  if (!address.host.empty() && address.port != 0) return address;
  throw InputError("--connect is {}; give the HOST:PORT that `rung run --listen` printed.", text);
}

WorkerOptions with_shared_folder(const JoinArguments& arguments) {
  if (!arguments.address) throw InputError("give --connect HOST:PORT, or --invite FILE.");
  if (arguments.data || arguments.scratch || arguments.wait) {
    throw InputError("--data, --scratch and --wait go only with --invite.");
  }
  const Endpoint address = address_to_connect_to(*arguments.address);
  return {.address = address,
          .folder = arguments.dir ? Path(*arguments.dir) : find_sweep_listening_on(address).root()};
}

WorkerOptions with_invitation(const JoinArguments& arguments) {
  if (arguments.dir) throw InputError("an invited worker needs no sweep folder; leave out --dir.");
  WorkerOptions options{.invitation = Invitation::load(*arguments.invitation)};
  options.address =
      arguments.address ? address_to_connect_to(*arguments.address) : options.invitation->address;
  options.scratch =
      arguments.scratch ? Path(*arguments.scratch) : std::filesystem::temp_directory_path();
  if (arguments.data) {
    if (!std::filesystem::is_directory(*arguments.data)) {
      throw InputError("--data {} is not a folder.", *arguments.data);
    }
    options.data = std::filesystem::canonical(*arguments.data);
  }
  if (arguments.wait) {
    const Json duration = *arguments.wait;
    options.wait = parse_duration(Field(duration, "", "--wait"));
  }
  return options;
}

int join_sweep(const JoinArguments& arguments) {
  if (arguments.parent) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != *arguments.parent) return kFailure;
  }
  std::signal(SIGPIPE, SIG_IGN);
  WorkerOptions options =
      arguments.invitation ? with_invitation(arguments) : with_shared_folder(arguments);
  options.cpus = WorkerArguments{.cpus = arguments.cpus}.supply().cpus;
  options.job = arguments.job;
  options.is_child = arguments.parent.has_value();
  return run_worker(options) == WorkerExit::kSignalled ? kInterrupted : kSuccess;
}

void define_worker(Command& command) {
  auto& arguments = command.make_options<JoinArguments>();
  command.option("--invite", "FILE", arguments.invitation,
                 "Join with this invitation, and need no sweep folder");
  command.option("--connect", "ADDRESS", arguments.address, "The scheduler's HOST:PORT");
  command.option("--dir", "DIR", arguments.dir,
                 "The sweep folder, as this host sees it (default: look for it)");
  command.option("--cpus", "N", arguments.cpus, "CPUs to offer (default: all)");
  command.option(
      "--data", "DIR", arguments.data,
      "With --invite: where data that is not sent lies, in place of the sweep file's folder");
  command.option("--scratch", "DIR", arguments.scratch,
                 "With --invite: where to keep code and checkpoints (default: $TMPDIR or /tmp)");
  command.option("--wait", "TIME", arguments.wait,
                 "With --invite: give up after so long without a scheduler (default: never)");
  command.option("--job", "NAME", arguments.job, "For launchers: their name for this worker");
  command.option("--parent", "PID", arguments.parent,
                 "For launchers: die with this parent process");
  command.action([&arguments] { return join_sweep(arguments); });
}

const CommandEntry kWorkerEntry{Section::kRun, "worker", "Join a running sweep from this host",
                                &define_worker};

}  // namespace
}  // namespace rung::cli
