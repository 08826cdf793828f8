#include "base/text.h"
#include "cli/render/outlook.h"
#include "cli/sweep_run.h"
#include "scheduler/setup/new_sweep.h"

namespace rung::cli {
namespace {

struct CheckArguments {
  std::string file;
  std::vector<std::string> overrides;
  WorkerArguments workers;
};

int check_sweep(const CheckArguments& arguments) {
  const NewSweep sweep({.file = arguments.file,
                        .overrides = arguments.overrides,
                        .workers = arguments.workers.supply()});
  const SweepSpec& spec = sweep.spec();
  std::string text = fmt::format("{} is valid.\nSweep {}: {}, to {}imise {}\n", arguments.file,
                                 sweep.name(), counted(spec.trials, "trial"),
                                 name_of(spec.objective().mode), spec.objective().metric);
  if (!sweep.data_summary().empty()) text += fmt::format("Data: {}\n", sweep.data_summary());
  text += cost_text(spec);
  fmt::print("{}", printable(text));
  return kSuccess;
}

void define_check(Command& command) {
  auto& arguments = command.make_options<CheckArguments>();
  command.required("FILE", "", arguments.file, "The sweep file");
  command.option("--set", "KEY=VALUE", arguments.overrides, "Override a key of the file");
  arguments.workers.define(command);
  command.action([&arguments] { return check_sweep(arguments); });
}

const CommandEntry kCheckEntry{Section::kRun, "check",
                               "Validate a sweep file and its data, and show what it will cost",
                               &define_check};

}  // namespace
}  // namespace rung::cli
