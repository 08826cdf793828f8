#include "base/errors.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/export/best_weights.h"
#include "cli/export/members.h"
#include "cli/export/python_program.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_tables.h"
#include "cli/render/sweep_text.h"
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
  std::optional<std::int64_t> trial;
  bool force = false;
  bool code = false;
  bool json = false;
};

std::string loading_program(const RankedTrial& best, const Catalog& catalog,
                            const SweepFolder& folder, const BestArguments& arguments) {
  ProgramFiles files{require_weights(best, folder), folder.preprocessing()};
  // A copy outlasts the checkpoint, but torch.load cannot read .safetensors.
  const bool copied =
      arguments.out && !arguments.out->ends_with(".safetensors") && !arguments.out->ends_with('/');
  if (!copied && files.weights.filename() != kWeightsFile) {
    throw Error(
        "trial {} saved {} in a form of its own; add --out model.pt to get a plain state dict that "
        "the program can load.",
        best.trial, files.weights.filename().string());
  }
  if (copied) {
    files.weights = std::filesystem::absolute(*arguments.out);
    files.preprocessing = files.weights.parent_path() / files.preprocessing.filename();
  }
  const auto model = model_of(catalog, best.config);
  return fmt::format("# Trial {} at epoch {}.\n{}", best.trial, best.epoch,
                     model ? prediction_program(*model, files) : state_dict_program(files.weights));
}

int show_best(const BestArguments& arguments) {
  if (arguments.top.value_or(1) < 1)
    throw InputError("--top is {}; give 1 or more.", *arguments.top);
  if (arguments.out && arguments.top > 1)
    throw InputError("--out writes one trial's weights; leave out --top.");
  if (arguments.code && (arguments.json || arguments.top > 1)) {
    throw InputError("--code prints one trial's program; leave out --json and --top.");
  }
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  RankQuery query{choose_objective(catalog, arguments.metric, arguments.mode),
                  arguments.top.value_or(1), where_filter(arguments.where, catalog, folder)};
  if (arguments.trial) {
    if (query.filter) throw InputError("choose one of --trial and --where.");
    query.filter = [id = catalog.trial(*arguments.trial).id](TrialId other) { return other == id; };
  }
  Ranking ranking = require_ranking(catalog, folder, query);
  while (arguments.out &&
         !export_weights(ranking.trials[0], folder, {*arguments.out, arguments.force})) {
    ranking = require_ranking(catalog, folder, query);
  }
  print_notes(ranking.notes);
  if (arguments.code) {
    fmt::print("{}", loading_program(ranking.trials[0], catalog, folder, arguments));
  } else if (arguments.json) {
    Json all = Json::array();
    for (const RankedTrial& ranked : ranking.trials) all.push_back(ranked_json(ranked, folder));
    print_json(arguments.top ? all : all[0]);
  } else if (arguments.top) {
    fmt::print("{}", leaders_table(ranking, query.objective, folder));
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
  command.option("--top", "K", arguments.top, "List the best K trials");
  command.option("--trial", "ID", arguments.trial, "Take this trial's best epoch");
  command.option("--out", "FILE", arguments.out,
                 "Copy the weights to a .pt or .safetensors file, or all files to FOLDER/");
  command.flag("--force", arguments.force, "Let --out replace a file");
  command.flag("--code", arguments.code, "Print a Python program that loads the weights");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return show_best(arguments); });
}

const CommandEntry kBestEntry{Section::kUse, "best", "Show or copy the best weights", &define_best};

}  // namespace
}  // namespace rung::cli
