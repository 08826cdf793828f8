#include "base/errors.h"
#include "base/event_loop.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/render/display.h"
#include "cli/render/outlook.h"
#include "cli/render/sweep_json.h"
#include "storage/catalog/sweep_lock.h"

namespace rung::cli {
namespace {

struct StatusArguments {
  std::string dir;
  bool watch = false;
  bool json = false;
};

// Returns false if it was interrupted before the sweep ended.
bool watch_sweep(const SweepFolder& folder) {
  constexpr double kSecondsBetweenLooks = 0.2;
  EventLoop loop;
  const StopSignals signals(loop);
  ProgressDisplay display(folder, stdout);
  for (double due = 0; SweepLock::is_held(folder); loop.run_once(kSecondsBetweenLooks)) {
    if (signals.received()) return false;
    if (monotonic_seconds() >= due) due = monotonic_seconds() + display.refresh();
  }
  return true;
}

int show_status(const StatusArguments& arguments) {
  if (arguments.watch && arguments.json) throw InputError("choose one of --watch and --json.");
  const SweepFolder folder(arguments.dir);
  if (arguments.watch && !watch_sweep(folder)) return kInterrupted;
  const Catalog catalog(folder);
  const SweepStatus status = read_status(catalog, folder);
  if (arguments.json) {
    print_json(status_json(catalog, folder, status));
  } else {
    fmt::print("{}", printable(status_text(catalog, folder, status)));
  }
  return kSuccess;
}

void define_status(Command& command) {
  auto& arguments = command.make_options<StatusArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.flag("--watch", arguments.watch, "Keep showing progress until the sweep ends");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_status(arguments); });
}

const CommandEntry kStatusEntry{Section::kLookUp, "status", "Show how far a sweep has got",
                                &define_status};

}  // namespace
}  // namespace rung::cli
