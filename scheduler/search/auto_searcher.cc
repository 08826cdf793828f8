#include "scheduler/search/auto_searcher.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/lists.h"
#include "scheduler/search/appraisal.h"
#include "scheduler/search/encoding.h"
#include "scheduler/search/history.h"
#include "scheduler/search/models/forest.h"
#include "scheduler/search/models/improvement.h"
#include "scheduler/search/plateaus.h"
#include "scheduler/search/tried_points.h"

namespace rung {
namespace {

// The results to wait for. Older sweeps are given to be learnt from, however little they hold.
constexpr std::size_t kOpening = 8;
constexpr std::size_t kOpeningWithPrecedents = 3;

// These bound the cost of a suggestion.
constexpr std::size_t kLargestSample = 256;
constexpr std::size_t kMostProcessCases = 112;
constexpr std::size_t kMostPending = 48;
constexpr std::size_t kMostFittedCases = 80;
constexpr double kMostFittedGaps = 200'000;  // Pairs of cases, times axes.
constexpr std::size_t kLongestBetweenFits = 64;

constexpr int kForestCandidates = 256;
constexpr std::size_t kOffspring = 64;  // Among those.
constexpr int kFarCandidates = 96;
constexpr int kNearCandidates = 48;
constexpr int kSureCandidates = 16;
constexpr std::size_t kParents = 8;
constexpr double kLongestStep = 0.2;
// Above this share of the targets' variance, noise leaves the process nothing to refine.
constexpr double kTolerableNoise = 0.05;

// Rates rows. The highest is to be tried.
using Judge = std::function<std::vector<double>(const std::vector<Row>&)>;

class AutoSearcher : public Searcher {
 public:
  AutoSearcher(const Space& space, const SearchOptions& options, std::unique_ptr<Searcher> opening)
      : space_(space),
        seed_(mix_seed(options.seed, "auto")),
        opening_(std::move(opening)),
        given_(std::ssize(options.start_with)),
        by_last_(options.by_last) {}

  Json suggest(std::int64_t trial) override {
    if (trial < given_) return opening_->suggest(trial);
    Random random(mix_seed(seed_, static_cast<std::uint64_t>(trial)));
    const std::optional<Point> point = propose(trial, random);
    return tried_.untried(point ? space_.config(*point) : opening_->suggest(trial), trial);
  }

  void on_precedent(const Precedent& precedent) override {
    if (precedent.is_exact) tried_.add(precedent.point);
    history_.add_trial({.row = encoding_.encode(precedent.point),
                        .is_approximate = !precedent.is_exact,
                        .is_spoilt = precedent.results.empty()});
    for (const auto& [epoch, score] : precedent.results) {
      history_.add_result(precedents_, epoch, score);
    }
    ++precedents_;
  }

  void on_start(std::int64_t trial, const Json& config) override {
    while (history_.size() <= index_of(trial)) history_.add_trial({});
    const auto [point, is_exact] = space_.place(config);
    if (is_exact) tried_.add(point);
    const bool is_known = is_exact || point != Point(point.size());
    history_.place(index_of(trial), is_known ? encoding_.encode(point) : Row(), !is_exact);
  }

  void on_excluded(const Json& config) override { tried_.add(space_.place(config).point); }

  void on_result(std::int64_t trial, int epoch, const Score& score) override {
    history_.add_result(index_of(trial), epoch, score);
  }

  void on_failure(std::int64_t trial) override { history_.spoil(index_of(trial)); }

 private:
  std::size_t index_of(std::int64_t trial) const { return precedents_ + trial; }

  std::optional<Point> propose(std::int64_t trial, Random& random) {
    const auto sample = history_.sample(history_.size(), kLargestSample);
    const std::size_t opening = precedents_ > 0 ? kOpeningWithPrecedents : kOpening;
    if (space_.parameters().empty() || history_.objectives() == 0 || sample.size() < opening) {
      return std::nullopt;
    }
    const std::vector<double> weights = draw_weights(history_.objectives(), random);
    Appraisal appraisal = appraise(sample, weights, by_last_);
    const Evidence evidence{encoding_.unordered(), std::move(appraisal.cases)};
    const Plateaus plateaus(sample, evidence);
    // Standings pieced together from several stages have steps, which lead a smooth model astray.
    if (appraisal.stages > 1) return ask_the_forest(evidence, plateaus, random);

    // Two models that err in different ways get stuck less often than either. But on a smooth
    // function without noise, every turn of the forest's would be one lost.
    const bool is_rough = !appraisal.is_smooth || plateaus.exist();
    if (trial % 2 == 1 && (is_rough || covariance(evidence, weights).noise > kTolerableNoise)) {
      return ask_the_forest(evidence, plateaus, random);
    }
    // Plateaus differ in width, and the best one may be narrow.
    const Plateaus narrower = plateaus.narrowed(std::sqrt(1 - random.uniform()));
    return ask_the_process(evidence, covariance(evidence, weights), narrower, random);
  }

  // By Thompson sampling, which also keeps parallel slots apart.
  std::optional<Point> ask_the_forest(const Evidence& evidence, const Plateaus& plateaus,
                                      Random& random) const {
    const Judge judge = [&](const std::vector<Row>& rows) {
      return transformed(ask_forest(evidence, rows, random), [&](const Belief& belief) {
        return belief.deviation * random.normal() - belief.mean;
      });
    };
    // With many parameters no random row is good in all, so some rows keep part of a good one.
    std::vector<Row> rows = far_rows(kForestCandidates, random);
    const std::vector<std::size_t> order = evidence.order();
    for (std::size_t i = 0; i < kOffspring; ++i) {
      const Row& parent = evidence.cases[order[i % std::min(kParents, order.size())]].row;
      Row row = encoding_.vary(parent, random.uniform(), kLongestStep, random);
      if (plateaus.overlap(row) == 0) rows[i] = std::move(row);
    }
    return choose(rows, judge(rows), judge, random);
  }

  std::optional<Point> ask_the_process(const Evidence& evidence, const Covariance& covariance,
                                       const Plateaus& plateaus, Random& random) const {
    const ExpectedImprovement improvement(evidence.thinned(kMostProcessCases),
                                          history_.pending(kMostPending), covariance);
    const Judge judge = [&](const std::vector<Row>& rows) {
      constexpr double kShunned = 100;  // Beside the logarithm of a gain, it outweighs any.
      std::vector<double> ratings = improvement.at(rows);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (const double overlap = plateaus.overlap(rows[i]))
          ratings[i] -= kShunned * (1 + overlap);
      }
      return ratings;
    };
    std::vector<Row> rows, summits;
    std::vector<double> ratings;
    for (const std::vector<Row>& group :
         {far_rows(kFarCandidates, random), near_rows(evidence, improvement.incumbent(), random)}) {
      const std::vector<double> rated = judge(group);
      const Row& best = group[std::ranges::max_element(rated) - rated.begin()];
      summits.push_back(encoding_.snap(improvement.climb(best)));
      rows.insert(rows.end(), group.begin(), group.end());
      ratings.insert(ratings.end(), rated.begin(), rated.end());
    }
    rows.insert(rows.end(), summits.begin(), summits.end());
    std::ranges::copy(judge(summits), std::back_inserter(ratings));
    return choose(rows, ratings, judge, random);
  }

  std::vector<Row> far_rows(int count, Random& random) const {
    std::vector<Row> rows(count);
    for (Row& row : rows) row = encoding_.draw(random);
    return rows;
  }

  // Half around the incumbent and half around the best few, with steps from a fifth of each range
  // down to a hundredth, and now and then a value drawn afresh.
  std::vector<Row> near_rows(const Evidence& evidence, const Row& incumbent, Random& random) const {
    const std::vector<std::size_t> order = evidence.order();
    const double redraw = 0.5 / static_cast<double>(incumbent.size());
    std::vector<Row> rows(kNearCandidates);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t rival = order[i / 2 % std::min(kParents, order.size())];
      const double step = kLongestStep * std::pow(0.05, random.uniform());
      rows[i] =
          encoding_.vary(i % 2 == 0 ? incumbent : evidence.cases[rival].row, redraw, step, random);
    }
    return rows;
  }

  // If no row will do, `require` forbids most of the space, and rows that it allows are worth the
  // cost of finding them.
  std::optional<Point> choose(const std::vector<Row>& rows, const std::vector<double>& ratings,
                              const Judge& judge, Random& random) const {
    if (std::optional<Point> point = best_admissible(rows, ratings)) return point;
    std::vector<Row> allowed(kSureCandidates);
    for (Row& row : allowed) row = encoding_.encode(space_.draw_allowed(random.next()));
    return best_admissible(allowed, judge(allowed));
  }

  std::optional<Point> best_admissible(const std::vector<Row>& rows,
                                       const std::vector<double>& ratings) const {
    std::vector<std::size_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(-ratings[i], i); });
    for (const std::size_t index : order) {
      Point point = encoding_.decode(rows[index]);
      if (!tried_.contains(point) && space_.allows(point)) return point;
    }
    return std::nullopt;
  }

  // Fitting is the dearest step. So it leaves out the newest few trials, which gives it the same
  // evidence several times in a row, and it remembers its last answer.
  const Covariance& covariance(const Evidence& whole, const std::vector<double>& weights) {
    const std::size_t stride =
        std::clamp<std::size_t>(std::bit_floor(history_.size()) / 8, 1, kLongestBetweenFits);
    const auto sample = history_.sample(history_.size() / stride * stride, kLargestSample);
    const auto affordable = static_cast<std::size_t>(
        std::sqrt(2 * kMostFittedGaps / static_cast<double>(whole.unordered.size())));
    const bool is_enough = 2 * sample.size() > whole.cases.size();
    Evidence evidence =
        is_enough ? Evidence{whole.unordered, appraise(sample, weights, by_last_).cases} : whole;
    evidence = evidence.thinned(std::min(kMostFittedCases, affordable));
    if (evidence != fitted_to_) {
      covariance_ = Covariance::fit(evidence);
      fitted_to_ = std::move(evidence);
    }
    return covariance_;
  }

  const Space& space_;
  std::uint64_t seed_;
  std::unique_ptr<Searcher> opening_;
  std::int64_t given_;
  bool by_last_;
  Encoding encoding_{space_};
  TriedPoints tried_{space_, seed_};
  History history_;  // The precedents, and then the trials by id.
  std::size_t precedents_ = 0;
  Evidence fitted_to_;
  Covariance covariance_;
};

}  // namespace

std::unique_ptr<Searcher> make_auto_searcher(const Space& space, const SearchOptions& options,
                                             std::unique_ptr<Searcher> opening) {
  return std::make_unique<AutoSearcher>(space, options, std::move(opening));
}

}  // namespace rung
