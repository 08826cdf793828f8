#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/errors.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/export/predictions.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_tables.h"
#include "cli/render/sweep_text.h"

namespace rung::cli {
namespace {

struct PredictArguments {
  std::string dir;
  std::optional<std::int64_t> top;
  std::optional<std::string> trials;
  std::string metric;
  std::string mode;
  PredictionRequest request;
  std::string export_folder;
  bool test = false;
  std::optional<std::string> workdir;
  bool json = false;
};

std::vector<TrialId> parse_trial_list(std::string list) {
  std::erase(list, ' ');
  std::vector<TrialId> ids;
  for (std::size_t begin = 0, end = 0; end < list.size() || ids.empty(); begin = end + 1) {
    end = std::min(list.find(',', begin), list.size());
    TrialId id = 0;
    const auto [stop, error] = std::from_chars(list.data() + begin, list.data() + end, id);
    if (error != std::errc() || stop != list.data() + end) {
      throw InputError("--trials is '{}'; give trial ids between commas, such as 3,7,12.", list);
    }
    if (std::ranges::count(ids, id) > 0) throw InputError("--trials names {} twice.", id);
    ids.push_back(id);
  }
  return ids;
}

void check_prediction_files(const PredictArguments& arguments) {
  if (arguments.test) {
    const PredictionRequest& request = arguments.request;
    if (!(request.input + request.targets + request.encoding + request.date_order).empty()) {
      throw InputError(
          "--test takes the sweep's own test rows; leave out --input, --targets, --encoding and "
          "--date-order.");
    }
    if (arguments.request.out.empty()) return;
  } else if (arguments.request.input.empty() || arguments.request.out.empty()) {
    throw InputError("give --input FILE and --out FILE; or else --test, or --export FOLDER.");
  }
  const Path out = arguments.request.out;
  std::error_code ignored;
  if (equivalent(out, arguments.request.input, ignored) ||
      equivalent(out, arguments.request.targets, ignored)) {
    throw InputError("--out {} is the input; name another file.", arguments.request.out);
  }
  const bool special = exists(out, ignored) && !is_regular_file(out, ignored);
  if (special || (out.extension() != ".csv" && out.extension() != ".npy")) {
    throw InputError("--out is {}; name a .csv or .npy file.", arguments.request.out);
  }
  if (out.extension() == ".npy" && !arguments.request.ids.empty())
    throw InputError("a .npy file has no place for --id; name a .csv file.");
  if (const Path folder = out.parent_path(); !folder.empty() && !is_directory(folder, ignored)) {
    throw InputError("there is no folder {} for --out; make it first.", folder.string());
  }
}

void refuse_to_overwrite_data(const Catalog& catalog, const PredictArguments& arguments) {
  const Path workdir = arguments.request.test.at("folder").get<std::string>();
  for (const FileRecord& file : catalog.settings().inputs) {
    if (std::error_code ignored; equivalent(workdir / file.name, arguments.request.out, ignored))
      throw InputError("--out {} is the sweep's data; name another file.", arguments.request.out);
  }
}

void use_members(const Members& members, const PredictArguments& arguments) {
  std::vector<TrialId> trials;
  for (const auto& member : members.manifest().members) trials.push_back(member.trial);
  const std::string named =
      fmt::format("trial{} {}", trials.size() > 1 ? "s" : "", fmt::join(trials, ", "));
  std::vector<std::string> notes = members.ranking().notes;
  Json result = {{"trials", trials}};
  if (arguments.export_folder.empty()) {
    result.update(write_predictions(members, arguments.request));
    for (const Json& note : result.at("notes")) notes.push_back(note);
    if (!arguments.request.out.empty()) {
      notes.push_back(fmt::format("wrote {} to {}, from {}",
                                  counted(result.at("rows"), "prediction"), arguments.request.out,
                                  named));
    }
  } else {
    members.export_to(arguments.export_folder);
    notes.push_back(fmt::format("copied {} to {}", named, arguments.export_folder));
  }
  print_notes(notes);
  if (arguments.json) {
    print_json(result);
  } else if (result.contains("scores") && result["scores"].contains("members")) {
    fmt::print("{}", scores_table(result["scores"]));
  }
}

int predict_with_sweep(PredictArguments arguments) {
  if (arguments.top && arguments.trials) throw InputError("give --top or --trials, not both.");
  if (arguments.top.value_or(1) < 1)
    throw InputError("--top is {}; give 1 or more.", *arguments.top);
  if (arguments.export_folder.empty()) {
    check_prediction_files(arguments);
  } else if (!arguments.request.input.empty() || !arguments.request.out.empty() || arguments.test) {
    throw InputError("--export predicts nothing; leave out --input, --test and --out.");
  }
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  if (arguments.test) {
    arguments.request.test = test_rows_of(catalog, folder, arguments.workdir);
    refuse_to_overwrite_data(catalog, arguments);
  }
  if (arguments.request.encoding.empty()) arguments.request.encoding = table_encoding_of(catalog);
  MemberQuery query{choose_objective(catalog, arguments.metric, arguments.mode),
                    arguments.top.value_or(1)};
  if (arguments.trials) query.trials = parse_trial_list(*arguments.trials);
  while (true) {
    const Members members(catalog, folder, query);
    try {
      use_members(members, arguments);
      return kSuccess;
    } catch (const MissingWeights&) {
      continue;  // A running sweep has replaced them, so choose again.
    }
  }
}

void define_predict(Command& command) {
  auto& arguments = command.make_options<PredictArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("--input", "FILE", arguments.request.input,
                 "The rows: a CSV, Parquet, .npy or IDX file");
  command.option("--encoding", "NAME", arguments.request.encoding,
                 "That of a CSV which is not UTF-8 (default: the sweep's)");
  command.choice("--date-order", {"dmy", "mdy"}, arguments.request.date_order,
                 "Whether 1/2/2024 in the input has the day or the month first");
  command.flag("--test", arguments.test, "Instead, score the rows that the sweep set aside");
  command.option("--out", "FILE", arguments.request.out,
                 "Write the predictions to this .csv or .npy file");
  command.option("--id", "COLUMN", arguments.request.ids, "Copy this column to the output");
  command.option("--top", "K", arguments.top, "Average the best K trials (default: 1)");
  command.option("--trials", "IDS", arguments.trials, "Average these trials, such as 3,7,12");
  command.option("--metric", "NAME", arguments.metric,
                 "Rank by this metric (default: the sweep's)");
  command.choice("--mode", {"min", "max"}, arguments.mode, "Which way is better");
  command.option("--targets", "FILE", arguments.request.targets,
                 "Score an array input against this array");
  command.flag("--members", arguments.request.members, "Also write each member's outputs");
  command.option("--device", "NAME", arguments.request.device, "auto, cpu, cuda or cuda:N");
  command.option("--export", "FOLDER", arguments.export_folder,
                 "Instead, copy the members for rung::Ensemble in C++");
  command.option("--workdir", "DIR", arguments.workdir, "With --test: where the data is now");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return predict_with_sweep(arguments); });
}

const CommandEntry kPredictEntry{Section::kUse, "predict",
                                 "Predict with the best model, or the best K together",
                                 &define_predict};

}  // namespace
}  // namespace rung::cli
