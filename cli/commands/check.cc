#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/sweep_run.h"
#include "scheduler/setup/new_sweep.h"
#include "scheduler/simulation/estimate.h"

namespace rung::cli {
namespace {

struct CheckArguments {
  std::string file;
  std::vector<std::string> overrides;
  WorkerArguments workers;
};

std::string cost_text(const SweepSpec& spec) {
  const std::int64_t unstopped = spec.trials * spec.max_epochs();
  std::string text = fmt::format("Rungs at epochs {}\n", fmt::join(spec.policy.rungs, ", "));
  const CostEstimate estimate = estimate_cost(spec.policy, spec.trials);
  if (spec.policy.rungs.size() == 1) {
    text += fmt::format("Expect {} in all\n", counted(unstopped, "epoch"));
  } else {
    text += fmt::format("Expect about {:.0f} epochs in all, against {} without early stopping\n",
                        estimate.epochs, unstopped);
    text += fmt::format("Trials that reach each rung: about {:.0f}\n",
                        fmt::join(estimate.trials, ", "));
  }
  const std::optional<std::int64_t>& limit = spec.limits.total_epochs;
  if (limit && static_cast<double>(*limit) < estimate.epochs) {
    text += fmt::format("limits.total_epochs will end the sweep sooner, after {}\n", *limit);
  } else if (spec.patience || spec.target || spec.limits.time) {
    text += "Patience, a target or a time limit may save some of them\n";
  }
  return text;
}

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
