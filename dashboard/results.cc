#include "dashboard/results.h"

#include <algorithm>
#include <cctype>

#include "base/errors.h"
#include "storage/catalog/trial_query.h"

namespace rung {
namespace {

constexpr std::size_t kMostFilesNamed = 8;

}  // namespace

std::function<bool(TrialId)> SweepResults::filter_for(const Choice& choice) const {
  if (choice.trial) {
    return [id = sweep_.catalog.trial(*choice.trial).id](TrialId each) { return each == id; };
  }
  if (choice.where.empty()) return {};
  return where_filter({choice.where}, sweep_.catalog, sweep_.folder);
}

Json SweepResults::ranking_json(RankQuery query) const {
  query.check = std::bind_front(&FaultCache::find_fault, &faults_);
  Json json = {{"results", Json::array()}, {"notes", Json::array()}, {"why", nullptr}};
  Ranking ranking;
  try {
    ranking = rank_trials(sweep_.catalog, sweep_.folder, query);
    if (ranking.trials.empty() && !query.filter && ranking.notes.empty()) {
      ranking = require_ranking(sweep_.catalog, sweep_.folder, query);
    }
  } catch (const Error& error) {
    json["why"] = sweep_.relative(error.what());
  }
  json["damaged"] = ranking.damaged;
  for (const RankedTrial& result : ranking.trials) {
    json["results"].push_back(
        {{"trial", result.trial}, {"epoch", result.epoch}, {"metrics", to_json(result.metrics)}});
  }
  for (const std::string& note : ranking.notes) json["notes"].push_back(sweep_.relative(note));
  if (!ranking.trials.empty() && !query.pareto) json["offer"] = offer(ranking.trials.front());
  return json;
}

Json SweepResults::leaders(const Choice& choice, std::int64_t top) const {
  return ranking_json({sweep_.catalog.objective(), top, filter_for(choice)});
}

Json SweepResults::front(const Choice& choice) const {
  return ranking_json(
      {.objective = sweep_.catalog.objective(), .filter = filter_for(choice), .pareto = true});
}

Json SweepResults::best_value() const {
  const Ranking ranking =
      rank_trials(sweep_.catalog, sweep_.folder,
                  {.objective = sweep_.catalog.objective(),
                   .check = std::bind_front(&FaultCache::find_fault, &faults_)});
  Json json = {{"best", nullptr}, {"damaged", ranking.damaged}};
  if (ranking.trials.empty()) return json;
  const RankedTrial& best = ranking.trials.front();
  json["best"] =
      (best.repeats ? best.repeats->mean : best.metrics).at(sweep_.catalog.objective().metric);
  return json;
}

Json SweepResults::offer(const RankedTrial& result) const {
  const SweepFolder& folder = sweep_.folder;
  Json json = {{"forms", Json::array()}, {"files", Json::array()}};
  if (const Path output = folder.output(result.trial); std::filesystem::exists(output)) {
    json["output"] = sweep_.relative(output);
  }
  if (!result.checkpoint) return json;
  const std::vector<FileRecord>& files = result.checkpoint->files;
  for (std::size_t i = 0; i < std::min(files.size(), kMostFilesNamed); ++i) {
    json["files"].push_back(files[i].name);
  }
  json["file_count"] = files.size();
  json["folder"] = sweep_.relative(folder.checkpoint(result.checkpoint->id));
  const std::optional<Path> weights = result.weights(folder);
  if (weights) json["forms"].push_back("weights");
  if (weights && exporter_.offers_onnx(sweep_.catalog)) json["forms"].push_back("onnx");
  json["forms"].push_back("folder");
  try {
    if (loading_ == Loading::kFromDownload && weights) {
      json["code"] = program(result.trial, result.epoch);
    } else if (result.checkpoint->weights() != nullptr) {
      json["code"] = program_for(result, sweep_.relative(*weights));
    }
  } catch (const Error& error) {
    json["no_code"] = sweep_.relative(error.what());
  }
  return json;
}

std::string SweepResults::stem_of(const RankedTrial& result) const {
  std::string title = sweep_.title.substr(0, 100);
  std::ranges::replace_if(title, [](unsigned char c) { return !std::isalnum(c) && c != '-'; }, '_');
  return fmt::format("{}-trial-{}-{}-{}", title, result.trial, sweep_.catalog.cadence().unit(),
                     sweep_.catalog.reached(result.trial, result.epoch));
}

bool SweepResults::has_foreign_preprocessing() const {
  const Path path = sweep_.folder.preprocessing();
  return std::filesystem::exists(path) && !sweep_.open_inside(path);
}

std::string SweepResults::program_for(const RankedTrial& result, const Path& weights) const {
  if (has_foreign_preprocessing())
    throw InputError("preprocessing.json is a link out of the sweep; put the file itself there.");
  return exporter_.program(sweep_.catalog, sweep_.folder, result, weights);
}

std::string SweepResults::program(TrialId trial, int epoch) const {
  const RankedTrial result{.trial = trial, .epoch = epoch, .config = sweep_.catalog.config(trial)};
  return program_for(result, stem_of(result).append(extension_of(Form::kWeights)));
}

RankedTrial SweepResults::resolve(const Choice& choice) const {
  const Catalog& catalog = sweep_.catalog;
  if (!choice.trial || !choice.epoch) {
    const RankQuery query{.objective = catalog.objective(), .filter = filter_for(choice)};
    return require_ranking(catalog, sweep_.folder, query).trials.front();
  }
  if (catalog.trial(*choice.trial).excluded)
    throw InputError("trial {} is excluded; take it back to get its weights.", *choice.trial);
  for (const CheckpointRecord& kept : catalog.checkpoints(*choice.trial)) {
    if (kept.id.epoch != choice.epoch) continue;
    return {*choice.trial, kept.id.epoch, kept.metrics, catalog.config(*choice.trial), kept};
  }
  throw InputError("trial {} has no checkpoint of {}. A better or later one may have replaced it.",
                   *choice.trial, catalog.cadence().place(*choice.epoch));
}

Descriptor SweepResults::fetch(const RankedTrial& result, Form form) const {
  const Path source = sweep_.folder.checkpoint(result.checkpoint->id);
  if (const FileRecord* plain = result.checkpoint->weights(); plain && form == Form::kWeights) {
    Descriptor file = sweep_.open_inside(source / plain->name);
    if (!file || find_fault(source, {*plain})) return {};
    exporter_.require_usable(sweep_.folder, result);
    return file;
  }
  const auto is_inside = [&](const Path& path) { return bool{sweep_.open_inside(path)}; };
  const std::vector<FileRecord>& files = result.checkpoint->files;
  if (has_foreign_preprocessing()) return {};
  if (!std::ranges::all_of(files,
                           [&](const auto& file) { return is_inside(source / file.name); })) {
    return {};
  }
  // A copy of the folder is checked as it is made.
  if (form != Form::kFolder && find_fault(source, files)) return {};
  return exporter_.file(sweep_.catalog, sweep_.folder, result, form, stem_of(result));
}

Download SweepResults::download(const Choice& choice, Form form) const {
  if (form == Form::kOnnx && !exporter_.offers_onnx(sweep_.catalog)) {
    throw InputError("rung writes ONNX only for its built-in trainer.");
  }
  for (std::optional<CheckpointId> tried;;) {
    const RankedTrial result = resolve(choice);
    if (!result.checkpoint) {
      throw InputError("trial {} has no weights: it saved none, or they were pruned.",
                       result.trial);
    }
    if (std::exchange(tried, result.checkpoint->id) == result.checkpoint->id) {
      throw InputError(
          "a file of trial {} is damaged, missing or a link out of the sweep; see `rung verify`.",
          result.trial);
    }
    if (Descriptor file = fetch(result, form)) {
      return {std::move(file), stem_of(result).append(extension_of(form)), result.trial,
              result.epoch};
    }
  }
}

}  // namespace rung
