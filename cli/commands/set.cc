#include "base/lists.h"
#include "cli/steering.h"
#include "scheduler/setup/tuned_command.h"

namespace rung::cli {
namespace {

struct SetArguments {
  std::string dir;
  std::vector<std::string> assignments;
  bool json = false;
};

void define_set(Command& command) {
  auto& arguments = command.make_options<SetArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.required(
      "CHANGES", "", arguments.assignments,
      "Each KEY=VALUE, as in trials=64, limits.time=2h or 'space.lr=loguniform(1e-5,1)'");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] {
    const ChangeSettings change{transformed(arguments.assignments, with_distribution_spelt_out)};
    return send_and_tell(SweepFolder(arguments.dir), change, arguments.json);
  });
}

const CommandEntry kSetEntry{Section::kRun, "set",
                             "Change a sweep's number of trials, its limits or its space",
                             &define_set};

}  // namespace
}  // namespace rung::cli
