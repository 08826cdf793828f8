#include "scheduler/setup/rerun.h"

#include <algorithm>
#include <map>

#include "base/lists.h"
#include "base/moments.h"
#include "base/text.h"
#include "scheduler/setup/reopen.h"
#include "storage/catalog/ranking.h"

namespace rung {
namespace {

constexpr int kUsualSeeds = 5;

// The same training on the same split, with nothing left that would cut it short by comparison.
Json without_search(Json file, const SweepSpec& spec) {
  for (const char* key : {"learn_from", "start_with", "grid", "baseline", "add"}) file.erase(key);
  file["trials"] = 0;
  file["search"] = "random";
  file["repeat_seed"] = (spec.repeat_seed.value_or(spec.search.seed) + 1) % INT64_MAX;
  Json& scheduler = file["scheduler"] = {{"type", "none"}};
  scheduler[fmt::format("max_{}s", spec.cadence.unit())] = spec.cadence.due(spec.max_epochs());
  if (spec.cadence.in_steps()) scheduler["report_every"] = spec.cadence.report_every;
  if (spec.patience) scheduler["patience"] = spec.cadence.length(*spec.patience);
  if (const auto limits = file.find("limits"); limits != file.end() && limits->is_object()) {
    for (const char* key : {"time", "total_epochs", "total_steps"}) limits->erase(key);
  }
  return file;
}

// Its best epoch, or with repeats the median of theirs.
int epochs_needed(const Catalog& catalog, const RankedTrial& winner) {
  std::vector<int> epochs = transformed(
      contender_of(catalog, winner.trial).value_or(Contender()).results, &BestEpoch::epoch);
  std::ranges::sort(epochs);
  return epochs.size() > 1 ? epochs[epochs.size() / 2] : winner.epoch;
}

// 1 unless the built-in trainer cross-validates.
std::int64_t folds_of(const SweepSpec& spec) {
  const Json::json_pointer key("/data/validation/folds");
  return spec.program.section().contains(key) ? Field(spec.program.section().at(key)).integer() : 1;
}

// The winner's old value, on the rows that the new mean of `seeds` repeats will be measured on.
// Some folds are easier than others, so it has none if it lacks one of those.
std::optional<double> comparable_value(const Catalog& catalog, const RankedTrial& winner,
                                       std::int64_t folds, std::int64_t seeds) {
  const std::string& metric = catalog.objective().metric;
  if (!winner.repeats) return winner.metrics.at(metric);
  std::map<std::int64_t, Moments> by_fold;
  for (const BestEpoch& result :
       contender_of(catalog, winner.trial).value_or(Contender()).results) {
    const int repeat = catalog.origin(result.trial).repeat;
    // The user's own code may take a repeat for a fold.
    if (folds == 1 && repeat >= seeds) continue;
    by_fold[repeat % folds].add(catalog.objective().mode == Mode::kMin ? result.loss
                                                                       : -result.loss);
  }
  Moments mean;
  for (std::int64_t repeat = 0; repeat < seeds; ++repeat) {
    if (!by_fold.contains(repeat % folds)) return std::nullopt;
    mean.add(by_fold[repeat % folds].mean());
  }
  return mean.mean();
}

// No validation rows are left, so each winner trains up to the epoch that was its best before.
void train_on_all_rows(const Catalog& catalog, const std::vector<RankedTrial>& winners,
                       Json& file) {
  for (const char* key : {"objectives", "constraints"}) file.erase(key);
  file["scheduler"].erase("patience");
  if (file.value("checkpoints", Json()).is_object()) file["checkpoints"].erase("track");
  file.update({{"metric", "train_loss"}, {"mode", "min"}, {"rank_by", "last"}});
  file["trainer"]["data"]["all_rows"] = true;
  if (winners.size() == 1) {
    file["trainer"]["stop_epoch"] = epochs_needed(catalog, winners[0]);
    return;
  }
  file["trainer"]["stop_epoch"] = "$stop_epoch";
  file["space"]["stop_epoch"] = {{"int", {1, kMostEpochs}}};
  for (std::size_t i = 0; i < winners.size(); ++i)
    file["add"][i]["stop_epoch"] = epochs_needed(catalog, winners[i]);
}

// Those to train again. The baseline is among them only if it is not to be compared with.
Ranking choose_winners(const Catalog& catalog, const SweepFolder& folder,
                       const RerunOptions& options, bool compares) {
  std::set<std::int64_t> named;
  for (const TrialId id : options.trials) {
    require_ranking(catalog, folder,
                    {catalog.objective(), 1,
                     [id = catalog.trial(id).id](TrialId other) { return other == id; }});
    named.insert(catalog.origin(id).configuration);
  }
  const auto is_wanted = [&](TrialId id) {
    const std::int64_t configuration = catalog.origin(id).configuration;
    return !(compares && configuration == 0) && (named.empty() || named.contains(configuration));
  };
  RankQuery query{catalog.objective(), named.empty() ? options.top : std::ssize(named)};
  if (compares || !named.empty()) query.filter = is_wanted;
  return compares ? rank_trials(catalog, folder, query) : require_ranking(catalog, folder, query);
}

// A winner keeps the values that it was drawn with, so overriding one would do nothing.
Json values_to_rerun(const Space& space, const Json& config, const RerunOptions& options) {
  Json values = space.chosen_values(config);
  for (const std::string& assignment : options.overrides) {
    const std::string key = assignment.substr(0, assignment.find('='));
    if (!key.starts_with("space.") || !values.contains(key.substr(key.find('.') + 1))) continue;
    throw InputError(
        "--set {}: the winners keep their own values; to try another, use `rung add "
        "DIR --from ID`.",
        shortened(assignment, 80));
  }
  return values;
}

}  // namespace

Rerun plan_rerun(const SweepFolder& folder, const RerunOptions& options) {
  const Catalog catalog(folder);
  const SweepSpec spec = stored_spec(catalog);
  if (spec.criteria.breeds) {
    throw InputError(
        "{} is a pbt sweep, whose winner followed a schedule and not one configuration, so it "
        "cannot be rerun. To see how much is chance, run its sweep file with --set seed=N.",
        folder.root().string());
  }
  if (options.all_data && !spec.program.is(Program::Kind::kBuiltIn)) {
    throw InputError(
        "--all-data needs the built-in trainer; this sweep ran your own code, which alone knows "
        "its data. Have it take a value that says to use all rows, and give that with --set.");
  }
  SweepSettings settings = catalog.settings();
  settings.workdir = find_workdir(folder, settings, options.workdir);
  require_same_data(settings);

  Json file = without_search(catalog.sweep_file(), spec);
  file["name"] = settings.name.substr(0, 190) + "-rerun";
  if (spec.init_weights) file["init_weights"] = folder.init_weights().string();
  const bool compares = !options.all_data && baseline_of(catalog, catalog.objective());
  Ranking ranking = choose_winners(catalog, folder, options, compares);
  Rerun rerun{.metric = catalog.objective().metric, .notes = std::move(ranking.notes)};
  const std::int64_t folds = options.all_data ? 1 : folds_of(spec);
  const std::int64_t seeds = options.seeds      ? (*options.seeds + folds - 1) / folds * folds
                             : options.all_data ? 1
                                                : spec.criteria.repeats.value_or(kUsualSeeds);
  if (options.seeds.value_or(seeds) != seeds) {
    rerun.notes.push_back(fmt::format(
        "each seed trains on one of the {} folds, so --seeds {} becomes {}, to cover them evenly.",
        folds, *options.seeds, seeds));
  }
  file["repeats"] = seeds;
  if (compares) {
    file["baseline"] = values_to_rerun(spec.space, catalog.config(0), options);
    const Ranking own =
        rank_trials(catalog, folder, {catalog.objective(), 1, [&](TrialId id) {
                                        return catalog.origin(id).configuration == 0;
                                      }});
    rerun.winners.push_back({0, own.trials.empty()
                                    ? std::nullopt
                                    : comparable_value(catalog, own.trials[0], folds, seeds)});
  }
  Json& configs = file["add"] = Json::array();
  for (const RankedTrial& winner : ranking.trials) {
    configs.push_back(values_to_rerun(spec.space, winner.config, options));
    // With all the data nothing is measured again, so the whole old mean is the one to quote.
    const std::optional<double> value =
        comparable_value(catalog, winner, folds, options.all_data ? kMostRepeats : seeds);
    rerun.winners.push_back({winner.trial, value});
    if (value) continue;
    rerun.notes.push_back(fmt::format(
        "trial {} was not trained on every fold, so it has no old mean to compare.", winner.trial));
  }
  if (options.all_data) train_on_all_rows(catalog, ranking.trials, file);
  rerun.sweep.overrides = options.overrides;
  rerun.sweep.is_rerun = true;
  rerun.sweep.file = settings.workdir / settings.relative_source.filename();
  if (std::filesystem::exists(folder.function())) rerun.sweep.function = folder.function();
  rerun.sweep.workdir = settings.workdir;
  rerun.sweep.contents.emplace(std::move(file));
  return rerun;
}

}  // namespace rung
