// `type: auto`: successive halving in which each rung learns how many trials to let through, from
// where the next rung's leaders stood at it. See docs/reference/search.md.

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "scheduler/policy/asha.h"
#include "scheduler/policy/twins.h"

namespace rung {
namespace {

// So many of the first trials pass the first rung whatever they score. A rung that only ever passes
// its best cannot find out that its worst would have done better.
constexpr std::size_t kTrialRun = 5;
// The share of a rung's trials that count as its leaders.
constexpr double kLeadingShare = 0.2;
// A quota is this many times the mean place of the next rung's leaders. If places say nothing, that
// mean is half the quota, so any factor above 2 opens the rung further and further.
constexpr double kMargin = 2.4;
// How many results at the next rung count as much as the reduction factor does.
constexpr double kWeightOfFactor = 3;
// Looking for the leaders takes O(n), so it waits until a rung has grown by this share.
constexpr double kGrowthBetweenSurveys = 1.0 / 64;

// The mean place at `rung`, as a share of its field, of those who lead at `next`.
std::optional<double> origin_of_leaders(const Leaderboard& rung, const Leaderboard& next) {
  const auto leaders = next.best(std::ceil(kLeadingShare * static_cast<double>(next.size())));
  const std::unordered_set<TrialId> wanted(leaders.begin(), leaders.end());
  double place = 0.5, sum = 0, found = 0;
  for (const TrialId trial : rung.best(rung.size())) {
    if (wanted.contains(trial)) sum += place, ++found;
    ++place;
  }
  if (found == 0) return std::nullopt;
  return sum / found / static_cast<double>(rung.size());
}

class AutoPolicy : public Asha {
 public:
  AutoPolicy(const AshaOptions& options, bool by_last)
      : Asha(options),
        usual_share_(1.0 / options.reduction_factor),
        by_last_(by_last),
        twins_(options.rungs.back()) {}

  Decision on_result(const RungResult& result) override {
    return Asha::on_result({result.trial, result.epoch, standing_of(result)});
  }

 private:
  struct Gate {
    double share = 0;
    std::size_t next_survey = 0;  // When this rung and the next have so many results in all.
  };

  // Unless last epochs are what counts, a trial is judged by its best rung so far. A twin is out.
  Score standing_of(const RungResult& result) {
    if (twins_.add(result))
      return {std::vector(result.score.losses.size(), HUGE_VAL), result.score.excess};
    if (by_last_ || !result.score.is_finite()) return result.score;
    Score& best = bests_.try_emplace(result.trial, result.score).first->second;
    if (!best.dominates(result.score)) best = result.score;
    return best;
  }

  void review(std::span<const std::unique_ptr<Leaderboard>> rungs, std::size_t index) override {
    gates_.resize(rungs.size(), {usual_share_});
    for (std::size_t at = index > 0 ? index - 1 : 0; at <= index; ++at) {
      if (at + 1 < rungs.size()) survey(gates_[at], *rungs[at], *rungs[at + 1]);
    }
    for (std::size_t at = 0; at < rungs.size(); ++at) rungs[at]->set_quota(quota(rungs, at));
  }

  std::size_t quota(std::span<const std::unique_ptr<Leaderboard>> rungs, std::size_t at) const {
    auto field = static_cast<double>(rungs[at]->size());
    if (at == 1) {  // Those who came only for the trial run win no places for the others.
      const double earned = usual_share_ * static_cast<double>(rungs[0]->size());
      field = std::max(0.0, field - std::max(0.0, kTrialRun - earned));
    }
    // The slack keeps a third of 3 from coming to 0.999.
    const auto places = static_cast<std::size_t>(gates_[at].share * field + 1e-9);
    const bool on_trial = at == 0 && (rungs.size() == 1 || rungs[1]->size() < kTrialRun);
    return on_trial ? std::max(places, kTrialRun) : places;
  }

  void survey(Gate& gate, const Leaderboard& rung, const Leaderboard& next) const {
    const std::size_t results = rung.size() + next.size();
    if (next.size() < 2 || results < gate.next_survey) return;
    gate.next_survey = static_cast<double>(results) * (1 + kGrowthBetweenSurveys);
    const auto evidence = static_cast<double>(next.size());
    if (const auto origin = origin_of_leaders(rung, next)) {
      gate.share =
          std::lerp(usual_share_, kMargin * *origin, evidence / (evidence + kWeightOfFactor));
    }
  }

  double usual_share_;
  bool by_last_;
  Twins twins_;
  std::vector<Gate> gates_;  // By rung.
  std::unordered_map<TrialId, Score> bests_;
};

// It forecasts as ASHA does, since nothing is known yet of the curves that set its quotas.
class AutoPlan : public AshaPlan {
 public:
  AutoPlan(AshaOptions options, bool by_last) : AshaPlan(std::move(options)), by_last_(by_last) {}

  std::unique_ptr<Policy> start() const override {
    return std::make_unique<AutoPolicy>(options_, by_last_);
  }

 private:
  bool by_last_;
};

}  // namespace

std::shared_ptr<const PolicyPlan> plan_auto(const Field& section, const PolicyBounds& bounds) {
  return std::make_shared<AutoPlan>(parse_asha(section, bounds), bounds.by_last);
}

}  // namespace rung
