#include "scheduler/search/appraisal.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/lists.h"

namespace rung {
namespace {

// Before there is evidence, the correlation of two stages' standings among the trials in both, and
// how many trials' worth that guess is.
constexpr double kUsualCorrelation = 0.6;
constexpr double kWeightOfUsual = 4;
constexpr double kDoubtOfApproximate = 0.25;

using Values = std::vector<double>;
using Cases = std::vector<Evidence::Case>;

// The results of one stage.
struct Heat {
  std::vector<std::size_t> trials;
  std::vector<const Score*> scores;
};

double mean_of(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double covariance_of(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size()) -
         mean_of(a) * mean_of(b);
}

Values standardised(Values values) {
  const double mean = mean_of(values);
  for (double& value : values) value -= mean;
  const double deviation = std::sqrt(covariance_of(values, values));
  for (double& value : values) value = deviation > 1e-9 ? value / deviation : 0;
  return values;
}

// What the places would be worth if they were those of normal draws. Tukey's lambda distribution
// is within a few percent of the normal, and its quantiles have a closed form.
Values normal_scores(Values places) {
  constexpr double kLambda = 0.135;
  for (double& place : places) {
    const double share = (place + 0.5) / static_cast<double>(places.size());
    place = std::pow(share, kLambda) - std::pow(1 - share, kLambda);
  }
  return standardised(std::move(places));
}

// Straight near the best, where a model must be exact, and ever flatter beyond the upper quartile,
// where one wild loss would otherwise hide all the differences that matter.
Values tamed_losses(const Heat& heat) {
  constexpr double kFurthest = 100;
  Values losses;
  for (const Score* score : heat.scores) losses.push_back(score->loss() / 2);  // No gap overflows.
  Values sorted = losses;
  std::ranges::sort(sorted);
  const double least = sorted.front(), quartile = sorted[sorted.size() * 3 / 4];
  const double scale = (quartile > least ? quartile : sorted.back()) - least;
  for (double& loss : losses) {
    loss = scale > 0 ? std::log1p(std::min((loss - least) / scale, kFurthest)) : 0;
  }
  return standardised(std::move(losses));
}

// A result that only repeats the one before is no news. That is what a trial which reports once
// and ends looks like, if it was meant to go on to the next rung.
std::vector<Heat> heats_of(const std::vector<const History::Trial*>& trials, bool by_last) {
  std::map<History::Stage, Heat> by_stage;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (trials[i]->is_spoilt) continue;
    const Score* earlier = nullptr;
    for (const auto& [stage, result] : trials[i]->results) {
      if (earlier && earlier->losses == result.score.losses &&
          earlier->excess == result.score.excess) {
        continue;
      }
      if (by_last || !earlier || !earlier->dominates(result.score)) earlier = &result.score;
      by_stage[stage].trials.push_back(i);
      by_stage[stage].scores.push_back(earlier);
    }
  }
  return transformed(by_stage, [](auto& entry) { return std::move(entry.second); });
}

// The correlation of the standings before and after a stage, had every trial gone on. Those that
// did are a narrow band of the field, which hides much of it (Thorndike's correction, 1949).
double foresight(const Values& before, const Values& after) {
  const double spread = covariance_of(before, before);
  if (before.size() <= 2 || spread < 1e-9) return 1;  // Nothing has been put to the test.
  const double evidence = static_cast<double>(before.size()) - 2;
  const double seen = covariance_of(before, after) / std::sqrt(spread);
  const double likely = std::lerp(kUsualCorrelation, seen, evidence / (evidence + kWeightOfUsual));
  if (likely <= 0) return 0;
  return likely / std::sqrt(likely * likely + spread * (1 - likely * likely));
}

// Targets are standard normal over the whole field, before and after.
void advance(Cases& cases, const Heat& heat, const Values& standings) {
  Values before, doubts;
  for (const std::size_t trial : heat.trials) {
    before.push_back(cases[trial].target);
    doubts.push_back(cases[trial].doubt);
  }
  const double kept = foresight(before, standings);
  const double lost = std::max(0.0, 1 - kept * kept);
  for (Evidence::Case& known : cases) {
    known.target *= kept;
    known.doubt = std::lerp(known.doubt, 1, lost);
  }
  const double centre = kept * mean_of(before);
  const double variance = std::max(0.0, covariance_of(before, before)) + mean_of(doubts);
  const double spread = std::sqrt(std::lerp(variance, 1, lost));
  for (std::size_t i = 0; i < standings.size(); ++i) {
    cases[heat.trials[i]].target = centre + spread * standings[i];
    cases[heat.trials[i]].doubt = 0;
  }
}

}  // namespace

Appraisal appraise(const std::vector<const History::Trial*>& trials,
                   const std::vector<double>& weights, bool by_last) {
  const std::vector<Heat> heats = heats_of(trials, by_last);
  Appraisal appraisal{.stages = heats.size(),
                      .is_smooth = heats.size() == 1 && weights.size() == 1 &&
                                   std::ranges::all_of(heats[0].scores, &Score::is_feasible)};
  Cases& cases = appraisal.cases;
  for (const History::Trial* trial : trials) cases.push_back({trial->row, 0, 1});
  for (const Heat& heat : heats) {
    advance(
        cases, heat,
        appraisal.is_smooth ? tamed_losses(heat) : normal_scores(places_of(heat.scores, weights)));
  }

  double worst = 1;
  for (const Evidence::Case& known : cases) worst = std::max(worst, known.target);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (trials[i]->is_spoilt) cases[i] = {trials[i]->row, worst, 0};
    if (trials[i]->is_approximate) cases[i].doubt += kDoubtOfApproximate;
  }
  return appraisal;
}

}  // namespace rung
