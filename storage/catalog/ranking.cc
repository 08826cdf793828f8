#include "storage/catalog/ranking.h"

#include <algorithm>

#include "base/errors.h"
#include "base/lists.h"
#include "base/text.h"
#include "storage/catalog/recovery.h"

namespace rung {
namespace {

bool is_sharded(const CheckpointRecord& checkpoint) {
  const FileRecord* model = checkpoint.model_file();
  return model != nullptr && model->name.ends_with(".metadata");
}

// Weights are no worse for the loss of an optimizer's state.
std::vector<FileRecord> files_of_weights(const CheckpointRecord& checkpoint) {
  if (checkpoint.weights() != nullptr) return {*checkpoint.weights()};
  std::vector<FileRecord> files = checkpoint.files;
  if (is_sharded(checkpoint)) {
    std::erase_if(files, [](const FileRecord& file) { return !file.name.starts_with("weights/"); });
  }
  return files;
}

std::vector<Ancestor> ancestry_of(const Catalog& catalog, TrialId trial, int epoch) {
  std::vector<Ancestor> line;
  for (std::optional<TrialId> next = trial; next;) {
    const Origin origin = catalog.origin(*next);
    if (line.empty() && !origin.parent) break;
    line.insert(line.begin(),
                {*next, origin.parent ? origin.epoch + 1 : 1, epoch, catalog.config(*next)});
    next = origin.parent;
    epoch = origin.epoch;
  }
  return line;
}

// One pass over one state of the catalog.
class RankingPass {
 public:
  RankingPass(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query)
      : catalog_(catalog),
        folder_(folder),
        query_(query),
        ranker_(catalog.criteria(), query.objective) {}

  Ranking rank() {
    const Snapshot snapshot = catalog_.snapshot();
    mention_if_unindexed();
    query_.pareto ? find_front() : find_top();
    const auto baseline = baseline_of(catalog_, query_.objective);
    for (RankedTrial& trial : ranking_.trials) {
      trial.baseline = baseline;
      trial.is_baseline = baseline && catalog_.origin(trial.trial).configuration == 0;
      trial.config = catalog_.config(trial.trial);
      trial.ancestry = ancestry_of(catalog_, trial.trial, trial.epoch);
      trial.cadence = catalog_.cadence();
      trial.reached = catalog_.reached(trial.trial, trial.epoch);
      trial.notes = catalog_.notes(trial.trial);
    }
    mention_better_precedent();
    return std::move(ranking_);
  }

  // Whether a checkpoint was only missing because the running sweep had just replaced it.
  bool was_overtaken() const {
    return std::ranges::any_of(faulty_,
                               [this](CheckpointId id) { return !catalog_.has_checkpoint(id); });
  }

 private:
  using Place = std::tuple<int, double, TrialId>;

  void mention_if_unindexed() {
    if (std::ranges::count(catalog_.criteria().indexed(), query_.objective) > 0 ||
        ranker_.is_by_last() || catalog_.trials_with_checkpoints().empty()) {
      return;
    }
    ranking_.notes.push_back(fmt::format(
        "{0} was not tracked, so this is the best among the kept checkpoints only. To keep the "
        "best of every epoch, add `checkpoints: {{track: {{{0}: {1}}}}}` to the sweep file.",
        query_.objective.metric, name_of(query_.objective.mode)));
  }

  void mention_better_precedent() {
    if (ranking_.trials.empty() || query_.filter || query_.objective != catalog_.objective())
      return;
    const auto older = catalog_.best_precedent();
    if (!older || !Ranker::displaces(older->loss, ranker_.loss(ranking_.trials[0].metrics))) return;
    ranking_.notes.push_back(fmt::format(
        "a sweep that this one learnt from did better: trial {} of {} reached {} {:.5g}.",
        older->trial, older->sweep, ranker_.metric(), ranker_.value(*older->loss)));
  }

  // Returns whether any of its trials passes the filter.
  bool filter(Contender& contender) const {
    std::erase_if(contender.results, [this](const BestEpoch& result) {
      return query_.filter && !query_.filter(result.trial);
    });
    return !contender.results.empty();
  }

  // Contenders come best first, and damage to a checkpoint can only make one worse.
  void find_top() {
    std::map<Place, RankedTrial> found;
    visit_contenders(catalog_, query_.objective, [&](Contender contender) {
      const bool full = std::cmp_greater_equal(found.size(), query_.top);
      Place place = contender.place();
      if (full && found.rbegin()->first < place) return false;
      auto trial = filter(contender) ? represent(contender) : std::nullopt;
      if (!trial) return true;
      if (!contender.repeats) std::get<double>(place) = *ranker_.loss(trial->metrics);
      found.emplace(place, std::move(*trial));
      if (full) found.erase(std::prev(found.end()));
      return true;
    });
    for (auto& [place, trial] : found) ranking_.trials.push_back(std::move(trial));
  }

  void find_front() {
    const auto rivals = most_mature(catalog_, [this](Contender& each) { return filter(each); });
    std::vector<Score> scores = scores_of(catalog_, rivals);
    // Damage may take a trial off the front, and so let on others that are yet to be checked.
    std::map<std::size_t, RankedTrial> checked;
    std::vector<std::size_t> front;
    for (bool is_sure = false; !std::exchange(is_sure, true);) {
      for (const std::size_t index : front = non_dominated(scores)) {
        if (checked.contains(index)) continue;
        is_sure = false;
        const auto trial = represent(rivals[index]);
        if (!trial || !trial->repeats)
          scores[index] = ranker_.score(trial ? trial->metrics : Metrics());
        checked[index] = trial.value_or(RankedTrial());
      }
    }
    for (const std::size_t index : front) ranking_.trials.push_back(std::move(checked[index]));
  }

  // The best of its trials that has a checkpoint, or failing that the best.
  std::optional<RankedTrial> represent(const Contender& contender) {
    std::optional<RankedTrial> chosen;
    for (const BestEpoch& result : contender.results) {
      std::optional<RankedTrial> trial = resolve(result);
      if (trial && (!chosen || trial->checkpoint)) chosen = std::move(trial);
      if (chosen && chosen->checkpoint) break;
    }
    if (chosen) chosen->repeats = contender.repeats;
    return chosen;
  }

  std::optional<RankedTrial> resolve(const BestEpoch& best) {
    std::vector<CheckpointRecord> checkpoints = catalog_.checkpoints(best.trial);
    if (ranker_.is_by_last()) {
      std::erase_if(checkpoints, [&](const auto& other) { return other.id.epoch != best.epoch; });
    }
    if (ranker_.best_of(checkpoints) == nullptr) {
      auto report = catalog_.report(best.trial, best.epoch);
      if (!report || !ranker_.loss(report->metrics)) return std::nullopt;
      return RankedTrial{best.trial, best.epoch, std::move(report->metrics)};
    }
    while (const CheckpointRecord* kept = ranker_.best_of(checkpoints)) {
      const auto fault = query_.check(folder_.checkpoint(kept->id), files_of_weights(*kept));
      if (!fault) {
        if (kept->id.epoch != best.epoch) {
          ranking_.notes.push_back(fmt::format(
              "trial {} has no intact checkpoint of its best epoch, {}; using epoch {}.",
              best.trial, best.epoch, kept->id.epoch));
        }
        return RankedTrial{best.trial, kept->id.epoch, kept->metrics, {}, *kept};
      }
      ranking_.notes.push_back(
          fmt::format("{}, so that checkpoint is passed over as damaged; see `rung verify`.",
                      fault->describe()));
      faulty_.push_back(kept->id);
      ranking_.damaged.insert(best.trial);
      checkpoints.erase(checkpoints.begin() + (kept - checkpoints.data()));
    }
    return std::nullopt;
  }

  const Catalog& catalog_;
  const SweepFolder& folder_;
  const RankQuery& query_;
  Ranker ranker_;
  std::vector<CheckpointId> faulty_;
  Ranking ranking_;
};

// Throws Error, naming the nearest miss, if the constraints are why there is no result.
void explain_unmet_constraints(const Catalog& catalog) {
  if (catalog.criteria().constraints.empty()) return;
  const Ranker ranker = catalog.ranker();
  std::optional<ReportRecord> nearest;
  catalog.visit_reports(std::nullopt, [&](const ReportRecord& report) {
    if (ranker.is_by_last() && catalog.trial(report.id.attempt.trial).epochs != report.id.epoch)
      return;
    const Score score = ranker.score(report.metrics);
    if (score.is_finite() && (!nearest || score.precedes(ranker.score(nearest->metrics)))) {
      nearest = report;
    }
  });
  for (const Constraint& constraint : catalog.criteria().constraints) {
    if (!nearest || constraint.excess(nearest->metrics) == 0) continue;
    const auto value = nearest->metrics.find(constraint.metric);
    throw Error(
        "there is no best trial: no result meets the constraints. The nearest is trial {} at epoch "
        "{}, which breaks `{}` {}.",
        nearest->id.attempt.trial, nearest->id.epoch, constraint.text(),
        value == nearest->metrics.end() ? "by not reporting " + constraint.metric
                                        : fmt::format("with {:.5g}", value->second));
  }
}

}  // namespace

MeasuredWeights RankedTrial::measured(const SweepFolder& folder) const {
  return checkpoint ? MeasuredWeights::of(*checkpoint, folder.checkpoint(checkpoint->id))
                    : MeasuredWeights();
}

std::optional<Path> RankedTrial::weights(const SweepFolder& folder) const {
  const std::string name = measured(folder).file;
  if (name.empty()) return std::nullopt;
  const Path file = folder.checkpoint(checkpoint->id) / name;
  return is_sharded(*checkpoint) ? file.parent_path() : file;
}

std::vector<std::string> RankedTrial::shards() const {
  if (!checkpoint || !is_sharded(*checkpoint)) return {};
  return transformed(files_of_weights(*checkpoint), [](const FileRecord& file) {
    return Path(file.name).lexically_relative("weights").string();
  });
}

Ranking rank_trials(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query) {
  while (true) {
    RankingPass pass(catalog, folder, query);
    Ranking ranking = pass.rank();
    if (pass.was_overtaken()) continue;
    if (auto warning = rollback_warning(catalog, folder)) ranking.notes.push_back(*warning);
    return ranking;
  }
}

Ranking require_ranking(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query) {
  Ranking ranking = rank_trials(catalog, folder, query);
  if (!ranking.trials.empty()) return ranking;
  std::string message;
  for (const std::string& note : ranking.notes) message += note + '\n';
  if (catalog.progress().epochs == 0) {
    throw Error("{}there is no best trial: none has finished an epoch. See `rung trials`.",
                message);
  }
  for (const TrialId id : catalog.excluded_trials()) {
    if (!message.empty() || (query.filter && !query.filter(id))) continue;
    throw Error(
        "there is no best trial: trial {0} is excluded, and no other{1} has a result. To "
        "take it back: rung exclude DIR {0} --undo",
        id, query.filter ? " that matches" : "");
  }
  if (!query.filter && message.empty()) explain_unmet_constraints(catalog);
  if (query.filter) throw Error("{}no trial that matches has a finite result.", message);
  if (!message.empty()) throw Error("{}no intact checkpoint has a finite result.", message);
  if (catalog.criteria().by_last) {
    throw Error("there is no best trial: none has a finite {} at its last epoch.",
                query.objective.metric);
  }
  catalog.visit_reports(std::nullopt, [&](const ReportRecord& report) {
    if (!Ranker(catalog.criteria(), query.objective).valid_score(report.metrics)) return;
    throw Error(
        "there is no best trial: the checkpoints with a finite result were lost. `rung resume "
        "DIR --trial ID --epochs N` trains one again.");
  });
  throw Error("there is no best trial: no {} is finite; every value is NaN or infinite.",
              query.objective.metric);
}

SweepObjective choose_objective(const Catalog& catalog, const std::string& metric,
                                const std::string& mode) {
  const auto tracked = catalog.criteria().indexed();
  const auto known = metric.empty() ? tracked.begin()
                                    : std::ranges::find(tracked, metric, &SweepObjective::metric);
  if (known != tracked.end()) {
    return {known->metric, mode.empty() ? known->mode : from_name<Mode>(mode)};
  }
  if (const auto names = catalog.metric_names(); std::ranges::count(names, metric) == 0) {
    throw InputError("no trial reported '{}'; {}", metric,
                     suggestion(metric, {names.begin(), names.end()}));
  }
  if (mode.empty()) {
    throw InputError("say which way {} is better: add --mode min or --mode max.", metric);
  }
  return {metric, from_name<Mode>(mode)};
}

}  // namespace rung
