#include "scheduler/progress/advice.h"

#include <algorithm>
#include <cmath>

#include "base/moments.h"
#include "base/text.h"
#include "storage/catalog/contenders.h"

namespace rung {
namespace {

constexpr std::size_t kMostConsidered = 512;

// These were set on the recorded curves; see bench/advice.py.
constexpr std::size_t kFewestToJudgeARange = 12;
constexpr std::size_t kGoodTrials = 5;
constexpr double kNearTheEnd = 0.8;  // For the best trial, and for the middle one of the good.
constexpr double kLeastTrend = 2.5;  // In standard errors.
constexpr std::size_t kLeadingCurves = 3;
constexpr int kFewestEpochsToJudge = 4;
constexpr double kLeastLateGain = 0.05;  // Of all that a trial gained after its first quarter.

// From 0 at the range's least value to 1 at its greatest, on its own scale.
double share_along(const Parameter& range, double value) {
  return range.log ? std::log(value / range.low) / std::log(range.high / range.low)
                   : (value - range.low) / (range.high - range.low);
}

// `shares` are in the trials' order, best first. Where nothing depends on a parameter, a searcher's
// good trials may still gather anywhere; but then the poor ones lie there too.
bool crowd_upper_end(const std::vector<double>& shares) {
  if (shares.size() < kFewestToJudgeARange || shares.front() < kNearTheEnd) return false;
  std::vector<double> good(shares.begin(), shares.begin() + kGoodTrials);
  std::ranges::sort(good);
  if (good[kGoodTrials / 2] < kNearTheEnd) return false;
  Moments along;
  Moments places;
  for (const double share : shares) {
    along.add(share);
    places.add(static_cast<double>(places.count()));
  }
  double correlation = 0;
  for (double place = 0; const double share : shares)
    correlation +=
        (share - along.mean()) / along.scale() * (places.mean() - place++) / places.scale();
  return correlation / std::sqrt(shares.size()) > kLeastTrend;
}

double to_two_digits(double value) { return *parse_number<double>(fmt::format("{:.2g}", value)); }

// Nothing if the end is a natural one: 0, or 1 for what looks like a count or a probability.
std::optional<double> further_end(const Parameter& range, bool is_upper) {
  const double end = is_upper ? range.high : range.low;
  const bool is_natural =
      is_upper ? end == 1 && !range.log : end == 0 || (end == 1 && range.is_integer());
  if (is_natural) return std::nullopt;
  const double sign = is_upper ? 1 : -1;
  double further = range.log ? end * std::pow(std::min(range.high / range.low, 10.), sign)
                             : end + sign * (range.high - range.low) / 2;
  if (is_upper && end > 0 && end < 1 && !range.log) further = std::min(further, (end + 1) / 2);
  if (!is_upper && end > 0) further = std::max(further, range.is_integer() ? 1 : end / 10);
  if (range.step > 0) {
    const double steps = std::abs(further - end) / range.step;
    further = end + sign * range.step * (is_upper ? std::ceil(steps) : std::floor(steps));
  } else if (sign * (to_two_digits(further) - end) > 0) {
    further = to_two_digits(further);
  }
  return further == end ? std::nullopt : std::optional(further);
}

std::optional<Advice::Widening> widening(const Parameter& range, bool is_upper) {
  const std::optional<double> further = further_end(range, is_upper);
  if (!further) return std::nullopt;
  std::string key = range.pointer.substr(1);
  std::ranges::replace(key, '/', '.');
  std::vector<std::string> members;
  for (const auto& [name, value] : range.written.items()) {
    Json changed = value;
    if (value.is_array())
      changed[is_upper ? 1 : 0] = name == "int" ? Json(std::llround(*further)) : Json(*further);
    members.push_back(fmt::format("{}: {}", name, to_text(changed)));
  }
  return Advice::Widening{range.name, is_upper, is_upper ? range.high : range.low,
                          fmt::format("{}={{{}}}", key, joined(members))};
}

std::vector<Advice::Widening> ranges_to_widen(const Catalog& catalog, const Space& space,
                                              const std::vector<BestEpoch>& order) {
  std::vector<Point> points;
  for (const BestEpoch& result : order) {
    if (auto [point, is_exact] = space.place(catalog.config(result.trial)); is_exact)
      points.push_back(std::move(point));
  }
  std::vector<Advice::Widening> found;
  for (std::size_t i = 0; i < space.parameters().size() && !points.empty(); ++i) {
    const Parameter& range = space.parameters()[i];
    const bool is_range =
        range.kind == Parameter::Kind::kFloat || range.kind == Parameter::Kind::kInteger;
    // The better of two or three values is nearly always at an end.
    const bool has_a_middle = range.count() == 0 ? range.low < range.high : range.count() > 3;
    if (!is_range || !has_a_middle || range.rounding || !points.front()[i]) continue;
    for (const bool is_upper : {false, true}) {
      std::vector<double> shares;
      for (const Point& point : points) {
        if (point[i])
          shares.push_back(is_upper ? share_along(range, *point[i])
                                    : 1 - share_along(range, *point[i]));
      }
      if (!crowd_upper_end(shares)) continue;
      if (auto wider = widening(range, is_upper)) found.push_back(*wider);
    }
  }
  return found;
}

// Whether its last quarter was better than all before it, and by more than a trifle.
bool was_improving(const Catalog& catalog, const TrialRecord& trial) {
  const Ranker ranker = catalog.ranker();
  std::vector<double> losses(trial.epochs, HUGE_VAL);
  catalog.visit_reports(trial.id, [&](const ReportRecord& report) {
    if (report.id.epoch <= trial.epochs)
      losses[report.id.epoch - 1] = ranker.loss(report.metrics).value_or(HUGE_VAL);
  });
  const auto best_of_first = [&](std::ptrdiff_t count) {
    return *std::min_element(losses.begin(), losses.begin() + count);
  };
  const std::ptrdiff_t quarter = trial.epochs / 4;
  const double best = best_of_first(trial.epochs);
  const double gain = best_of_first(trial.epochs - quarter) - best;
  const bool ended_at_best = best < best_of_first(trial.epochs - (quarter + 1) / 2);
  return ended_at_best && gain > kLeastLateGain * (best_of_first(quarter) - best);
}

std::optional<Advice::LongerTraining> longer_training(const Catalog& catalog, const SweepSpec& spec,
                                                      const std::vector<BestEpoch>& order) {
  std::size_t leading = 0;
  std::size_t improving = 0;
  for (const BestEpoch& result : order) {
    const TrialRecord trial = catalog.trial(result.trial);
    const bool ran_out = trial.state == TrialState::kCompleted &&
                         trial.epochs >= kFewestEpochsToJudge &&
                         (trial.epochs >= spec.max_epochs() || spec.is_open_ended());
    const bool improves = ran_out && was_improving(catalog, trial);
    if (leading == 0 && !improves) return std::nullopt;
    leading += ran_out ? 1 : 0;
    improving += improves ? 1 : 0;
    if (leading == kLeadingCurves) break;
  }
  if (leading == 0 || improving < leading) return std::nullopt;
  return Advice::LongerTraining{order.front().trial, catalog.trial(order.front().trial).epochs};
}

}  // namespace

Advice advise(const Catalog& catalog, const SweepSpec& spec) {
  // With several objectives there is no one best, and a population's values keep changing.
  if (spec.criteria.objectives.size() > 1 || spec.criteria.breeds) return {};
  const Snapshot snapshot = catalog.snapshot();
  std::vector<BestEpoch> order;
  visit_contenders(catalog, catalog.objective(), [&](const Contender& contender) {
    order.push_back(contender.best());
    return order.size() < kMostConsidered;
  });
  return {ranges_to_widen(catalog, spec.space, order), longer_training(catalog, spec, order)};
}

Json to_json(const Advice& advice) {
  Json all = Json::array();
  for (const Advice::Widening& range : advice.ranges) {
    all.push_back({{"kind", "range"},
                   {"parameter", range.parameter},
                   {"end", range.is_upper ? "high" : "low"},
                   {"set", range.assignment}});
  }
  if (const auto& longer = advice.longer)
    all.push_back({{"kind", "epochs"}, {"trial", longer->trial}, {"epochs", longer->epochs}});
  return all;
}

}  // namespace rung
