#include "cli/steering.h"

namespace rung::cli {
namespace {

struct ExcludeArguments {
  std::string dir;
  std::vector<std::string> trials;
  bool undo = false;
  bool json = false;
};

void define_exclude(Command& command) {
  auto& arguments = command.make_options<ExcludeArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.required("ID", "", arguments.trials, "The trials");
  command.flag("--undo", arguments.undo, "Rank them again");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] {
    return send_and_tell(SweepFolder(arguments.dir),
                         ExcludeTrials{trial_ids(arguments.trials), arguments.undo}, arguments.json,
                         arguments.undo ? "That was not excluded." : "That was excluded already.");
  });
}

const CommandEntry kExcludeEntry{Section::kRun, "exclude",
                                 "Stop some trials, and take them out of every ranking",
                                 &define_exclude};

}  // namespace
}  // namespace rung::cli
