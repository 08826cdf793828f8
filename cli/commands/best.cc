#include "base/errors.h"
#include "base/lists.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/export/best_weights.h"
#include "cli/export/python_program.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_tables.h"
#include "cli/render/sweep_text.h"
#include "deploy/nan_weights.h"
#include "storage/catalog/trial_query.h"

namespace rung::cli {
namespace {

struct BestArguments {
  std::string dir;
  std::string metric;
  std::string mode;
  std::vector<std::string> where;
  std::optional<std::int64_t> top;
  std::optional<std::string> out;
  std::optional<std::string> file;
  std::optional<std::string> key;
  std::optional<std::int64_t> trial;
  bool pareto = false;
  bool force = false;
  bool code = false;
  bool json = false;
};

Path weights_to_load(const RankedTrial& best, const SweepFolder& folder,
                     const BestArguments& arguments) {
  // A copy outlasts the checkpoint, but torch.load cannot read .safetensors.
  const bool copied =
      arguments.out && !arguments.out->ends_with(".safetensors") && !arguments.out->ends_with('/');
  if (copied) return std::filesystem::absolute(*arguments.out);
  Path weights = require_weights(best, folder);
  if (weights.filename() != kWeightsFile) {
    throw Error(
        "trial {} saved {} in a form of its own; add --out model.pt to get a plain state dict that "
        "the program can load.",
        best.trial, weights.filename().string());
  }
  return weights;
}

// Returns the trials that went into it.
Ranking write_onnx(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query,
                   const WeightsDestination& to) {
  if (!catalog.uses_built_in_trainer()) {
    throw InputError(
        "rung writes ONNX only for its built-in trainer, and this sweep ran your own code. Take "
        "the weights with --out model.pt, and give your model to torch.onnx.export.");
  }
  while (true) {
    const Members members(catalog, folder,
                          {.objective = query.objective, .top = query.top, .filter = query.filter});
    if (export_onnx(members, folder, to)) return members.ranking();
  }
}

int show_best(const BestArguments& arguments) {
  if (arguments.top.value_or(1) < 1)
    throw InputError("--top is {}; give 1 or more.", *arguments.top);
  const bool as_onnx = arguments.out && arguments.out->ends_with(".onnx");
  if (arguments.out && !as_onnx && arguments.top > 1) {
    throw InputError(
        "--out writes one trial's weights; leave out --top, or name a .onnx file for them all.");
  }
  if ((arguments.file || arguments.key) &&
      (!arguments.out || as_onnx || (arguments.key && arguments.out->ends_with('/'))))
    throw InputError("--file and --key say what --out takes, as in --out model.pt --key ema.");
  if (as_onnx && arguments.code)
    throw InputError("--code prints a program for PyTorch, which needs no .onnx file; choose one.");
  if (arguments.code && (arguments.json || arguments.top > 1)) {
    throw InputError("--code prints one trial's program; leave out --json and --top.");
  }
  if (arguments.pareto && (arguments.top || arguments.trial || arguments.out || arguments.code ||
                           !arguments.metric.empty() || !arguments.mode.empty())) {
    throw InputError(
        "--pareto lists the whole front, and takes only --where and --json. Then choose from it "
        "with --trial ID.");
  }
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  RankQuery query{choose_objective(catalog, arguments.metric, arguments.mode),
                  arguments.top.value_or(1), where_filter(arguments.where, catalog, folder),
                  arguments.pareto};
  if (arguments.trial) {
    if (query.filter) throw InputError("choose one of --trial and --where.");
    query.filter = [id = catalog.trial(*arguments.trial).id](TrialId other) { return other == id; };
  }
  Ranking ranking = as_onnx ? write_onnx(catalog, folder, query, {*arguments.out, arguments.force})
                            : require_ranking(catalog, folder, query);
  while (arguments.out && !as_onnx &&
         !export_weights(catalog, folder, ranking.trials[0],
                         {.path = *arguments.out,
                          .force = arguments.force,
                          .file = arguments.file,
                          .key = arguments.key})) {
    ranking = require_ranking(catalog, folder, query);
  }
  if (!arguments.out && !arguments.json && !arguments.top && !arguments.pareto) {
    if (const auto note = describe_nan(ranking.trials[0], folder)) ranking.notes.push_back(*note);
  }
  print_notes(ranking.notes);
  if (arguments.code) {
    const RankedTrial& best = ranking.trials[0];
    fmt::print("{}",
               loading_program(catalog, folder, best, weights_to_load(best, folder, arguments)));
  } else if (arguments.json) {
    const Json all = transformed(ranking.trials, [&](const RankedTrial& each) {
      return ranked_json(each, catalog, folder);
    });
    print_json(arguments.top || arguments.pareto ? all : all[0]);
  } else if (arguments.top || arguments.pareto) {
    fmt::print("{}", leaders_table(ranking, query.objective, catalog.criteria(), folder));
  } else {
    fmt::print("{}", printable(best_text(ranking.trials[0], query.objective, folder)));
  }
  return kSuccess;
}

void define_best(Command& command) {
  auto& arguments = command.make_options<BestArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("--metric", "NAME", arguments.metric,
                 "Rank by this metric (default: the sweep's)");
  command.choice("--mode", {"min", "max"}, arguments.mode, "Which way is better");
  command.option("--where", "TEST", arguments.where,
                 "Only among trials that pass, as in 'lr<0.01'");
  command.option("--top", "K", arguments.top,
                 "List the best K trials; with a .onnx file, average them");
  command.flag("--pareto", arguments.pareto, "List those that no other beats on every objective");
  command.option("--trial", "ID", arguments.trial, "Take this trial's best epoch");
  command.option("--out", "FILE", arguments.out,
                 "Write a .pt, .safetensors or .onnx file, or all files to FOLDER/");
  command.option("--file", "NAME", arguments.file,
                 "With --out: which of the checkpoint's files to take");
  command.option("--key", "KEY", arguments.key, "With --out: where in that file the weights are");
  command.flag("--force", arguments.force, "Let --out replace a file");
  command.flag("--code", arguments.code, "Print a Python program that loads the weights");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_best(arguments); });
}

const CommandEntry kBestEntry{Section::kUse, "best", "Show or copy the best weights", &define_best};

}  // namespace
}  // namespace rung::cli
