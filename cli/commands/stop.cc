#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include "base/errors.h"
#include "base/machine.h"
#include "cli/command.h"
#include "storage/catalog/status.h"
#include "storage/catalog/sweep_lock.h"

namespace rung::cli {
namespace {

int stop_sweep(const SweepFolder& folder) {
  if (!read_status(Catalog(folder), folder).live) {
    fmt::print("The sweep is not running.\n");
    return kSuccess;
  }
  const std::optional<SweepLock::Holder> holder = SweepLock::holder(folder);
  if (!holder || holder->host != host_name() ||
      (::kill(holder->process, SIGTERM) != 0 && errno != ESRCH)) {
    throw Error("{} is run by {}; stop it there.", folder.root().string(),
                holder ? holder->describe() : "another rung");
  }
  while (SweepLock::is_held(folder)) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  fmt::print("The sweep has stopped. `rung resume` goes on from there.\n");
  return kSuccess;
}

void define_stop(Command& command) {
  auto& dir = command.make_options<std::string>();
  command.required("DIR", "", dir, "The sweep folder");
  command.action([&dir] { return stop_sweep(SweepFolder(dir)); });
}

const CommandEntry kStopEntry{Section::kRun, "stop", "Stop a running sweep, as Ctrl-C would",
                              &define_stop};

}  // namespace
}  // namespace rung::cli
