#include "cli/sweep_run.h"
#include "scheduler/setup/new_sweep.h"

namespace rung::cli {
namespace {

struct RunArguments {
  std::string file;
  std::optional<std::string> dir;
  bool numbered = false;
  std::optional<std::string> workdir;
  std::optional<std::string> function;
  std::vector<std::string> overrides;
  WorkerArguments workers;
};

int run_sweep(const RunArguments& arguments) {
  const WorkerSupply workers = arguments.workers.supply();
  if (arguments.dir && !arguments.numbered)
    require_unused(SweepFolder(*arguments.dir));  // Before the data is read.
  auto sweep = std::make_unique<NewSweep>(NewSweep::Options{.file = arguments.file,
                                                            .overrides = arguments.overrides,
                                                            .workdir = arguments.workdir,
                                                            .workers = workers,
                                                            .function = arguments.function});
  Path folder = arguments.dir.value_or(Path("runs") / sweep->name());
  if (arguments.numbered) folder = numbered_folder(folder);
  return start_and_summarise(std::move(sweep), SweepFolder(folder), workers);
}

void define_run(Command& command) {
  auto& arguments = command.make_options<RunArguments>();
  command.required("FILE", "", arguments.file, "The sweep file, or - for standard input");
  command.option("--dir", "DIR", arguments.dir,
                 "The folder to make for the sweep (default: runs/NAME)");
  command.flag("--numbered", arguments.numbered,
               "If that folder exists, take NAME-2, NAME-3 and so on");
  command.option("--set", "KEY=VALUE", arguments.overrides,
                 "Override a key of the file, as in scheduler.max_epochs=3");
  command.option("--workdir", "DIR", arguments.workdir,
                 "What paths are relative to (default: the file's folder)");
  command.option("--function", "DIR", arguments.function,
                 "For rung.run(): a stored Python function to keep with the sweep");
  arguments.workers.define(command);
  command.action([&arguments] { return run_sweep(arguments); });
}

const CommandEntry kRunEntry{Section::kRun, "run", "Run a sweep", &define_run};

}  // namespace
}  // namespace rung::cli
