#include "cli/render/logs.h"

#include "base/errors.h"
#include "cli/command.h"

namespace rung::cli {
namespace {

struct LogsArguments {
  std::string dir;
  std::int64_t trial = 0;
  bool follow = false;
  bool json = false;
};

int show_logs(const LogsArguments& arguments) {
  if (arguments.follow && arguments.json) throw InputError("choose one of --follow and --json.");
  const SweepFolder folder(arguments.dir);
  Catalog catalog(folder);
  const TrialId trial = arguments.trial;
  if (arguments.follow) await_trial(catalog, folder, trial);
  catalog.trial(trial);
  if (arguments.json) {
    print_logs_json(catalog, folder, trial);
  } else {
    print_logs(catalog, folder, trial, arguments.follow);
  }
  return kSuccess;
}

void define_logs(Command& command) {
  auto& arguments = command.make_options<LogsArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.required("ID", "", arguments.trial, "The trial");
  command.flag("-f,--follow", arguments.follow, "Keep printing until the trial or the sweep ends");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_logs(arguments); });
}

const CommandEntry kLogsEntry{Section::kLookUp, "logs", "Show what a trial printed", &define_logs};

}  // namespace
}  // namespace rung::cli
