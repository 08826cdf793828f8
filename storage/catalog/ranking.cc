#include "storage/catalog/ranking.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "storage/catalog/recovery.h"

namespace rung {
namespace {

// One pass over one state of the catalog.
class RankingPass {
 public:
  RankingPass(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query)
      : catalog_(catalog), folder_(folder), query_(query), ranker_(query.objective) {}

  Ranking rank() {
    const Snapshot snapshot = catalog_.snapshot();
    const auto& tracked = catalog_.settings().objectives;
    if (std::ranges::count(tracked, query_.objective) > 0) {
      catalog_.visit_best_epochs(query_.objective.metric,
                                 [this](const BestEpoch& best) { return consider(best); });
    } else {
      for (const BestEpoch& best : untracked_bests()) {
        if (!consider(best)) break;
      }
    }
    for (auto& [place, trial] : found_) {
      trial.config = catalog_.config(trial.trial);
      ranking_.trials.push_back(std::move(trial));
    }
    return std::move(ranking_);
  }

  // Whether a checkpoint was only missing because the running sweep had just replaced it.
  bool was_overtaken() const {
    return std::ranges::any_of(faulty_, [this](const CheckpointId& id) {
      return std::ranges::count(catalog_.checkpoints(id.attempt.trial), id,
                                &CheckpointRecord::id) == 0;
    });
  }

 private:
  using Place = std::pair<double, TrialId>;

  std::vector<BestEpoch> untracked_bests() {
    std::map<TrialId, BestEpoch> bests;
    const auto offer = [&](const auto& record) {
      const auto loss = ranker_.loss(record.metrics);
      if (!loss) return;
      const BestEpoch epoch{record.id.attempt.trial, record.id.epoch, *loss};
      BestEpoch& best = bests.try_emplace(epoch.trial, epoch).first->second;
      if (Ranker::displaces(epoch.loss, best.loss)) best = epoch;
    };
    const std::vector<TrialId> holders = catalog_.trials_with_checkpoints();
    for (const TrialId trial : holders) std::ranges::for_each(catalog_.checkpoints(trial), offer);
    if (holders.empty()) {
      catalog_.visit_reports(std::nullopt, offer);
    } else {
      ranking_.notes.push_back(fmt::format(
          "{0} was not tracked, so this is the best among the kept checkpoints only. To keep the "
          "best of every epoch, add `checkpoints: {{track: {{{0}: {1}}}}}` to the sweep file.",
          query_.objective.metric, name_of(query_.objective.mode)));
    }
    std::vector<BestEpoch> sorted;
    sorted.reserve(bests.size());
    for (const auto& [trial, best] : bests) sorted.push_back(best);
    std::ranges::stable_sort(sorted, {}, &BestEpoch::loss);
    return sorted;
  }

  // Candidates come best first, and can only turn out worse. Returns false once none can matter.
  bool consider(const BestEpoch& best) {
    const bool full = std::cmp_greater_equal(found_.size(), query_.top);
    if (full && found_.rbegin()->first < Place(best.loss, best.trial)) return false;
    if (query_.filter && !query_.filter(best.trial)) return true;
    if (auto trial = resolve(best)) {
      const Place place(*ranker_.loss(trial->metrics), best.trial);
      found_.emplace(place, std::move(*trial));
      if (full) found_.erase(std::prev(found_.end()));
    }
    return true;
  }

  std::optional<RankedTrial> resolve(const BestEpoch& best) {
    std::vector<CheckpointRecord> checkpoints = catalog_.checkpoints(best.trial);
    if (checkpoints.empty()) {
      auto report = catalog_.report(best.trial, best.epoch);
      if (!report || !ranker_.loss(report->metrics)) return std::nullopt;
      return RankedTrial{best.trial, best.epoch, std::move(report->metrics)};
    }
    while (const CheckpointRecord* kept = ranker_.best_of(checkpoints)) {
      // Weights are no worse for the loss of an optimizer's state.
      const auto fault = find_fault(folder_.checkpoint(kept->id),
                                    kept->weights() ? std::vector{*kept->weights()} : kept->files);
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
      ranking_.found_damage = true;
      checkpoints.erase(checkpoints.begin() + (kept - checkpoints.data()));
    }
    return std::nullopt;
  }

  const Catalog& catalog_;
  const SweepFolder& folder_;
  const RankQuery& query_;
  Ranker ranker_;
  std::map<Place, RankedTrial> found_;
  std::vector<CheckpointId> faulty_;
  Ranking ranking_;
};

}  // namespace

std::optional<Path> RankedTrial::weights(const SweepFolder& folder) const {
  if (!checkpoint || checkpoint->model_file() == nullptr) return std::nullopt;
  return folder.checkpoint(checkpoint->id) / checkpoint->model_file()->name;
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
  if (query.filter) throw Error("{}no trial that matches has a finite result.", message);
  if (!message.empty()) throw Error("{}no intact checkpoint has a finite result.", message);
  catalog.visit_reports(std::nullopt, [&](const ReportRecord& report) {
    if (!Ranker(query.objective).loss(report.metrics)) return;
    throw Error(
        "there is no best trial: the checkpoints with a finite result were lost. `rung resume "
        "DIR --trial ID --epochs N` trains one again.");
  });
  throw Error("there is no best trial: no {} is finite; every value is NaN or infinite.",
              query.objective.metric);
}

SweepObjective choose_objective(const Catalog& catalog, const std::string& metric,
                                const std::string& mode) {
  const auto& tracked = catalog.settings().objectives;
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
