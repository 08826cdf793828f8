#include "cli/sweep_run.h"
#include "scheduler/setup/tuned_command.h"

namespace rung::cli {
namespace {

constexpr const char* kTuneUsage =
    "rung tune [OPTIONS] -- python train.py --lr 'loguniform(1e-4,1e-1)'";

struct TuneArguments {
  std::vector<std::string> words;
  std::vector<std::string> misplaced;
  std::optional<std::string> metric;
  std::string mode;
  std::optional<std::int64_t> trials;
  std::optional<std::string> dir;
  std::vector<std::string> overrides;
  WorkerArguments workers;
};

// A command is often run again with other ranges, so a folder that is taken is no error.
Path unused_folder(const std::string& name) {
  Path folder = Path("runs") / name;
  for (int number = 2; std::filesystem::exists(folder); ++number)
    folder = fmt::format("runs/{}-{}", name, number);
  return folder;
}

int tune_command(const TuneArguments& arguments) {
  if (arguments.words.empty() || !arguments.misplaced.empty())
    throw InputError("put the command after --, as in: {}", kTuneUsage);
  if (arguments.metric.value_or("val_loss") != "val_loss" && arguments.mode.empty()) {
    throw InputError("say which way {} is better: add --mode min or --mode max.",
                     *arguments.metric);
  }
  const WorkerSupply workers = arguments.workers.supply();
  Json contents = sweep_for_command(arguments.words, arguments.trials);
  if (arguments.metric) contents["metric"] = *arguments.metric;
  if (!arguments.mode.empty()) contents["mode"] = arguments.mode;
  NewSweep::Options options{
      .file = "the command", .overrides = arguments.overrides, .workers = workers};
  options.contents.emplace(std::move(contents));
  auto sweep = std::make_unique<NewSweep>(options);
  const SweepFolder folder(arguments.dir ? Path(*arguments.dir) : unused_folder(sweep->name()));
  return start_and_summarise(std::move(sweep), folder, workers);
}

void define_tune(Command& command) {
  auto& arguments = command.make_options<TuneArguments>();
  command.trailing_words(arguments.words, kTuneUsage);
  command.option(
      "COMMAND", "", arguments.misplaced,
      "After --: the program, with values such as 'uniform(0,1)', 'int(1,8)' or 'choice(a,b)'");
  command.option("--metric", "NAME", arguments.metric,
                 "What it prints, as NAME=VALUE (default: val_loss)");
  command.choice("--mode", {"min", "max"}, arguments.mode, "Which way is better");
  command.option("--trials", "N", arguments.trials, "How many configurations to try (default: 32)");
  command.option("--dir", "DIR", arguments.dir,
                 "The folder to make for the sweep (default: runs/SCRIPT)");
  command.option("--set", "KEY=VALUE", arguments.overrides,
                 "Set any key of a sweep file, as in scheduler.type=asha");
  arguments.workers.define(command);
  command.action([&arguments] { return tune_command(arguments); });
}

const CommandEntry kTuneEntry{Section::kRun, "tune", "Tune a script as it is, with no sweep file",
                              &define_tune};

}  // namespace
}  // namespace rung::cli
