#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/errors.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/export/members.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"

namespace rung::cli {
namespace {

struct PredictArguments {
  std::string dir;
  std::optional<std::int64_t> top;
  std::optional<std::string> trials;
  std::string metric;
  std::string mode;
  std::string input;
  std::string targets;
  std::string out;
  std::string device = "auto";
  std::string export_folder;
  bool members = false;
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
  if (arguments.input.empty() || arguments.out.empty()) {
    throw InputError("give --input FILE and --out FILE, or else --export FOLDER.");
  }
  const Path out = arguments.out;
  std::error_code ignored;
  if (equivalent(out, arguments.input, ignored) || equivalent(out, arguments.targets, ignored)) {
    throw InputError("--out {} is the input; name another file.", arguments.out);
  }
  const bool special = exists(out, ignored) && !is_regular_file(out, ignored);
  if (special || (out.extension() != ".csv" && out.extension() != ".npy")) {
    throw InputError("--out is {}; name a .csv or .npy file.", arguments.out);
  }
  if (const Path folder = out.parent_path(); !folder.empty() && !is_directory(folder, ignored)) {
    throw InputError("there is no folder {} for --out; make it first.", folder.string());
  }
}

// See trainer/predict/predict.h.
Json ask_trainer_to_predict(const Members& members, const PredictArguments& arguments) {
  Json request = {{"ensemble", members.manifest().to_json()},
                  {"input", arguments.input},
                  {"out", arguments.out},
                  {"members", arguments.members},
                  {"device", arguments.device}};
  if (!arguments.targets.empty()) request["targets"] = arguments.targets;
  Descriptor piped;
  if (arguments.input == "-" || arguments.input == "/dev/stdin") {
    // The trainer's own standard input carries the request, so it inherits a copy of ours.
    piped = Descriptor(::dup(STDIN_FILENO));
    request["input"] = fmt::format("/dev/fd/{}", piped.get());
  }
  // It runs a block of rows on each CPU, so LibTorch's own threads would only be in the way.
  const ProcessOptions trainer{.command = {sibling_program("rung-trainer"), "predict"},
                               .environment = {{"OMP_NUM_THREADS", "1"}, {"MKL_NUM_THREADS", "1"}}};
  const ProcessResult result = run_process(trainer, to_text(request));
  if (result.status.ok()) return parse_json(result.output, "the answer of rung-trainer");

  constexpr std::string_view kSpeaker = "rung-trainer: ";
  const std::size_t at = result.errors.find(kSpeaker);
  if (at == std::string::npos) {
    throw Error("rung-trainer {}: {}", result.status.describe(), result.errors);
  }
  std::string message = result.errors.substr(at + kSpeaker.size());
  if (message.ends_with('\n')) message.pop_back();
  if (result.status.code == kBadInput) throw InputError(message);
  throw Error(message);
}

void print_scores(const Json& scores) {
  const Json& members = scores.at("members");
  const bool has_accuracy = members[0].contains("accuracy");
  const auto loss = [](const Json& score) { return number_from_json(score.at("loss")); };
  const auto name = [](const Json& score, std::string_view remark) {
    return fmt::format("trial {}{}", to_text(score.at("trial")), remark);
  };
  Table table({fmt::format("ON {} ROWS", to_text(scores.at("rows"))), "LOSS",
               has_accuracy ? "ACCURACY" : ""});
  const auto add = [&](const std::string& label, const Json& score) {
    table.add({label, number_text(loss(score)),
               has_accuracy ? number_text(score.at("accuracy").get<double>()) : ""});
  };
  if (members.size() > 1) add(fmt::format("ensemble of {}", members.size()), scores.at("ensemble"));
  add(name(members[0], members.size() > 1 ? ", the best member in the sweep" : ""), members[0]);
  const auto best =
      std::min_element(members.begin(), members.end(),
                       [&](const Json& a, const Json& b) { return loss(a) < loss(b); });
  if (best != members.begin()) add(name(*best, ", the best member on these rows"), *best);
  fmt::print("{}", table.render());
}

void use_members(const Members& members, const PredictArguments& arguments) {
  std::vector<TrialId> trials;
  for (const auto& member : members.manifest().members) trials.push_back(member.trial);
  const std::string named =
      fmt::format("trial{} {}", trials.size() > 1 ? "s" : "", fmt::join(trials, ", "));
  std::vector<std::string> notes = members.notes();
  Json result = {{"trials", trials}};
  if (arguments.export_folder.empty()) {
    result.update(ask_trainer_to_predict(members, arguments));
    notes.push_back(fmt::format("wrote {} to {}, from {}", counted(result.at("rows"), "prediction"),
                                arguments.out, named));
  } else {
    members.export_to(arguments.export_folder);
    notes.push_back(fmt::format("copied {} to {}", named, arguments.export_folder));
  }
  print_notes(notes);
  if (arguments.json) {
    print_json(result);
  } else if (result.contains("scores") && result["scores"].contains("members")) {
    print_scores(result["scores"]);
  }
}

int predict_with_sweep(const PredictArguments& arguments) {
  if (arguments.top && arguments.trials) throw InputError("give --top or --trials, not both.");
  if (arguments.top.value_or(1) < 1)
    throw InputError("--top is {}; give 1 or more.", *arguments.top);
  if (arguments.export_folder.empty()) {
    check_prediction_files(arguments);
  } else if (!arguments.input.empty() || !arguments.out.empty()) {
    throw InputError("--export predicts nothing; leave out --input and --out.");
  }
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  MemberQuery query{choose_objective(catalog, arguments.metric, arguments.mode),
                    arguments.top.value_or(1)};
  if (arguments.trials) query.trials = parse_trial_list(*arguments.trials);
  while (true) {
    const Members members(catalog, folder, query);
    try {
      use_members(members, arguments);
      return kSuccess;
    } catch (const InputError& error) {
      if (!members.lost_weights(error)) throw;
    }
  }
}

void define_predict(Command& command) {
  auto& arguments = command.make_options<PredictArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.option("--input", "FILE", arguments.input, "The rows: a CSV, .npy or IDX file");
  command.option("--out", "FILE", arguments.out, "Write the predictions to this .csv or .npy file");
  command.option("--top", "K", arguments.top, "Average the best K trials (default: 1)");
  command.option("--trials", "IDS", arguments.trials, "Average these trials, such as 3,7,12");
  command.option("--metric", "NAME", arguments.metric,
                 "Rank by this metric (default: the sweep's)");
  command.choice("--mode", {"min", "max"}, arguments.mode, "Which way is better");
  command.option("--targets", "FILE", arguments.targets, "Score an array input against this array");
  command.flag("--members", arguments.members, "Also write each member's outputs");
  command.option("--device", "NAME", arguments.device, "auto, cpu, cuda or cuda:N");
  command.option("--export", "FOLDER", arguments.export_folder,
                 "Instead, copy the members for rung::Ensemble in C++");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return predict_with_sweep(arguments); });
}

const CommandEntry kPredictEntry{Section::kUse, "predict",
                                 "Predict with the best model, or the best K together",
                                 &define_predict};

}  // namespace
}  // namespace rung::cli
