#include "base/text.h"
#include "cli/render/sweep_text.h"
#include "cli/sweep_run.h"
#include "cli/trial_run.h"
#include "data/datasets/column_error.h"
#include "scheduler/setup/tuned_command.h"
#include "scheduler/setup/tuned_table.h"
#include "scheduler/spec/criteria_parser.h"
#include "scheduler/spec/sweep_spec.h"
#include "script/metric_names.h"

namespace rung::cli {
namespace {

constexpr const char* kTuneUsage =
    "rung tune [OPTIONS] -- python train.py --lr 'loguniform(1e-4,1e-1)'";
constexpr const char* kTableUsage = "rung tune TABLE --target COLUMN [OPTIONS]";

struct TuneArguments {
  std::vector<std::string> words;
  std::vector<std::string> positionals;
  std::vector<std::string> targets;
  std::vector<std::string> ignored;
  std::string task;
  std::string encoding;
  std::optional<std::string> metric;
  std::string mode;
  std::optional<std::int64_t> trials;
  std::optional<std::string> dir;
  std::vector<std::string> overrides;
  bool check = false;
  bool baseline = false;
  WorkerArguments workers;
};

// The latest of runs/NAME, runs/NAME-2 and so on that draws what `sweep` would.
std::optional<Path> earlier_twin(const NewSweep& sweep, const Path& usual) {
  const auto draws_of = [](Json file) {
    for (const char* key : {"trials", "limits", "resources", "launcher"}) file.erase(key);
    return file;
  };
  std::optional<Path> twin;
  Path folder = usual;
  for (int number = 2; exists(folder); folder = fmt::format("{}-{}", usual.string(), number++)) {
    try {
      const Json theirs = Catalog(SweepFolder(folder)).sweep_file_as_written();
      if (draws_of(theirs) == draws_of(sweep.file())) twin = folder;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it is no sweep.
    }
  }
  return twin;
}

// A command is often run again with other ranges, so a folder that is taken is no error.
SweepFolder folder_for(const NewSweep& sweep, const TuneArguments& arguments) {
  if (arguments.dir) return SweepFolder(*arguments.dir);
  const Path usual = Path("runs") / sweep.name();
  if (const auto twin = earlier_twin(sweep, usual)) {
    const std::int64_t trials = Catalog(SweepFolder(*twin)).settings().trials;
    print_notes({fmt::format(
        "{0} is the same sweep, so this one begins with the same draws. To extend that one "
        "instead, "
        "press Ctrl-C and run: rung resume {0} --trials {1}\nFor other draws, add --set seed={2}.",
        shell_quoted(twin->string()), trials + sweep.spec().trials, sweep.spec().search.seed + 1)});
  }
  return SweepFolder(numbered_folder(usual));
}

// Beside the sweep's folder, whose own copy is only a record. No file of the user's is replaced.
Path save_sweep_file(const NewSweep& sweep, const SweepFolder& folder) {
  Path file = Path(folder.root()) += ".yaml";
  for (int number = 2; exists(file) && read_file(file) != sweep.text(); ++number)
    file = Path(folder.root()) += fmt::format("-{}.yaml", number);
  create_directories(file.parent_path());
  write_file_atomically(file, sweep.text());
  return file;
}

std::unique_ptr<NewSweep> plan_for_table(const Path& table, const TuneArguments& arguments) {
  NewSweep::Options options{
      .file = "the sweep", .overrides = arguments.overrides, .workers = arguments.workers.supply()};
  try {
    options.text = sweep_for_table({table, arguments.targets, arguments.ignored, arguments.task,
                                    arguments.trials, arguments.metric, arguments.mode,
                                    arguments.overrides, arguments.encoding});
    return std::make_unique<NewSweep>(options);
  } catch (const ColumnError& error) {
    throw InputError(
        "{}\nWith `rung tune`, that is --set trainer.data.train.columns.COLUMN=TYPE, --set "
        "trainer.data.train.missing=WORD or --ignore COLUMN.",
        error.what());
  }
}

int tune_table(const TuneArguments& arguments) {
  if (arguments.positionals.size() != 1 || arguments.targets.empty() || !arguments.words.empty())
    throw InputError("give one table and its target, as in: {}", kTableUsage);
  if (arguments.baseline)
    throw InputError(
        "--baseline is your own command's settings, and a table has none; leave it out.");
  const Path table = arguments.positionals.front();
  if (exists(table) && !is_directory(table) && !is_regular_file(table))
    throw InputError("every trial reads {}, so it cannot be a pipe; save it.", table.string());
  require_utf8(absolute(table));
  auto sweep = plan_for_table(table, arguments);
  if (arguments.check) return show_trial_run(*sweep, std::nullopt, arguments.workers.supply());
  const SweepFolder folder = folder_for(*sweep, arguments);
  require_unused(folder);
  print_notes({fmt::format("wrote {}, which you can edit and give to `rung run`.",
                           path_text(save_sweep_file(*sweep, folder)))});
  return start_and_summarise(std::move(sweep), folder, arguments.workers.supply());
}

int tune_command(const TuneArguments& arguments) {
  if (arguments.words.empty() || !arguments.positionals.empty()) {
    throw InputError("put the command after --, as in: {}\nOr for a table: {}", kTuneUsage,
                     kTableUsage);
  }
  const WorkerSupply workers = arguments.workers.supply();
  Json contents = sweep_for_command(arguments.words, arguments.trials);
  if (arguments.baseline) contents["baseline"] = Json::object();
  if (arguments.metric) contents["metric"] = *arguments.metric;
  if (!arguments.mode.empty()) contents["mode"] = arguments.mode;
  NewSweep::Options options{
      .file = "the command", .overrides = arguments.overrides, .workers = workers};
  options.contents.emplace(std::move(contents));
  auto sweep = std::make_unique<NewSweep>(options);
  if (arguments.check) return show_trial_run(*sweep, std::nullopt, workers);
  const SweepFolder folder = folder_for(*sweep, arguments);
  return start_and_summarise(std::move(sweep), folder, workers);
}

int tune_either(TuneArguments arguments) {
  if (arguments.metric && needs_mode(*arguments.metric) && arguments.mode.empty()) {
    const std::optional<Mode> usual = MetricName(*arguments.metric).usual_mode();
    if (!usual) {
      throw InputError("say which way {} is better: add --mode min or --mode max.",
                       *arguments.metric);
    }
    arguments.mode = name_of(*usual);
  }
  const bool of_table = !arguments.targets.empty() || !arguments.ignored.empty() ||
                        !arguments.task.empty() || !arguments.encoding.empty();
  return of_table ? tune_table(arguments) : tune_command(arguments);
}

void define_tune(Command& command) {
  auto& arguments = command.make_options<TuneArguments>();
  command.trailing_words(arguments.words, fmt::format("{}\n{}", kTuneUsage, kTableUsage));
  command.option(
      "TABLE", "", arguments.positionals,
      "A CSV or Parquet file. Or after --, a program, with values such as 'uniform(0,1)', "
      "'int(1,8)' or 'choice(a,b)'");
  command.option("--target", "COLUMN", arguments.targets, "The table's column to predict");
  command.option("--ignore", "COLUMN", arguments.ignored, "A column to leave out");
  command.choice("--task", {"classification", "regression"}, arguments.task,
                 "What the target is (default: by its values)");
  command.option("--encoding", "NAME", arguments.encoding,
                 "That of a table which is not UTF-8, such as windows-1252");
  command.option("--metric", "NAME", arguments.metric,
                 "What to rank by; a program prints it as NAME=VALUE (default: val_loss)");
  command.choice("--mode", {"min", "max"}, arguments.mode,
                 "Which way is better (default: by a well-known name)");
  command.option(
      "--trials", "N", arguments.trials,
      fmt::format("How many configurations to try (default: {}; for a table, a minute's worth)",
                  SweepSpec::kDefaultTrials));
  command.option("--dir", "DIR", arguments.dir,
                 "The folder to make for the sweep (default: runs/NAME)");
  command.option("--set", "KEY=VALUE", arguments.overrides,
                 "Set any key of a sweep file, as in scheduler.type=none");
  command.flag("--baseline", arguments.baseline,
               "First run the command without the options that vary, to compare with");
  command.flag("--check", arguments.check, "Only train one trial briefly, and show what rung sees");
  arguments.workers.define(command);
  command.action([&arguments] { return tune_either(arguments); });
}

const CommandEntry kTuneEntry{Section::kRun, "tune",
                              "Tune a script as it is, or a model for a table, with no sweep file",
                              &define_tune};

}  // namespace
}  // namespace rung::cli
