#include <chrono>
#include <csignal>
#include <thread>

#include "base/errors.h"
#include "base/machine.h"
#include "cli/steering.h"
#include "scheduler/requests/send.h"
#include "storage/catalog/status.h"
#include "storage/catalog/sweep_lock.h"

namespace rung::cli {
namespace {

struct StopArguments {
  std::string dir;
  std::vector<std::string> trials;
  bool drain = false;
  bool json = false;
};

int stop_sweep(const SweepFolder& folder) {
  const SweepStatus status = read_status(Catalog(folder), folder);
  if (!status.live) {
    fmt::print("The sweep is not running.\n");
    return kSuccess;
  }
  // A signal needs no room on the disk, but reaches only this host.
  const std::optional<SweepLock::Holder> holder = SweepLock::holder(folder);
  if (!holder || holder->host != host_name() || ::kill(holder->process, SIGTERM) != 0)
    send_command(folder, StopRun{status.progress.started});
  while (SweepLock::is_held(folder)) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  fmt::print("The sweep has stopped. `rung resume` goes on from there.\n");
  return kSuccess;
}

int stop_sweep_or_trials(const StopArguments& arguments) {
  const SweepFolder folder(arguments.dir);
  if (arguments.drain) {
    if (!arguments.trials.empty())
      throw InputError("--drain is for the whole sweep; name no trial.");
    return send_and_tell(folder, DrawNoMore(), arguments.json, "All its trials had started.");
  }
  if (arguments.trials.empty()) {
    if (arguments.json) throw InputError("--json goes with the ids of trials; name some.");
    return stop_sweep(folder);
  }
  return send_and_tell(folder, StopTrials{trial_ids(arguments.trials)}, arguments.json,
                       "That had ended already.");
}

void define_stop(Command& command) {
  auto& arguments = command.make_options<StopArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("ID", "", arguments.trials, "Trials to stop for good; with none, the sweep");
  command.flag("--drain", arguments.drain,
               "Let the trials that have started finish, and draw no more");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return stop_sweep_or_trials(arguments); });
}

const CommandEntry kStopEntry{
    Section::kRun, "stop", "Stop some trials for good, or the sweep as Ctrl-C would", &define_stop};

}  // namespace
}  // namespace rung::cli
