#include "scheduler/search/tpe.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "base/lists.h"
#include "base/random.h"

namespace rung {
namespace {

// These were chosen on test functions other than the benchmarks'. Results change little nearby.
constexpr std::size_t kEnoughResults = 10;
constexpr std::size_t kEnoughPrecedents = 3;
constexpr double kGoodShare = 0.2;
constexpr std::size_t kMostGood = 25;
constexpr int kCandidates = 24;
constexpr double kChoiceSpread = 0.5;
constexpr double kBranchSpread = 0.1;
constexpr double kSpreadPerDeviation = 0.7;
constexpr double kSpreadOfOneTrial = 0.35;
constexpr double kSpreadPerStep = 0.4;

// When candidates keep repeating earlier trials, the space may have nothing else left.
constexpr int kMostCandidates = 10 * kCandidates;
constexpr std::int64_t kRecentTrials = 256;
constexpr std::int64_t kEarlierTrials = 128;

using Kernels = std::vector<ParzenDensity::Kernel>;

// Kernels narrow as the good trials agree and grow in number, but always reach the next step.
double kernel_spread(const Space& space, std::size_t index, const Kernels& good) {
  const Parameter& parameter = space.parameters()[index];
  if (parameter.kind == Parameter::Kind::kChoice) return kChoiceSpread;
  double weight = 0;
  double sum = 0;
  double squares = 0;
  for (const ParzenDensity::Kernel& kernel : good) {
    if (const std::optional<double>& position = (*kernel.centre)[index]) {
      weight += kernel.weight;
      sum += kernel.weight * *position;
      squares += kernel.weight * *position * *position;
    }
  }
  if (weight == 0) return kSpreadOfOneTrial;
  const double mean = sum / weight;
  const double deviation = std::sqrt(std::max(0.0, squares / weight - mean * mean));
  const double spread =
      std::hypot(kSpreadPerDeviation * deviation, kSpreadOfOneTrial / std::max(1.0, weight));
  return std::max(spread, kSpreadPerStep * parameter.width(parameter.at(mean)));
}

// The front and the newest results, best first by one random trade-off between the objectives.
std::vector<std::int64_t> traded_off(const std::map<std::int64_t, Score>& scores,
                                     const Elite& front, Random& random) {
  std::set<std::int64_t> chosen;
  for (const std::size_t index : front.owners(kEarlierTrials)) chosen.insert(index);
  for (const auto& [index, score] :
       scores | std::views::reverse | std::views::take(kRecentTrials)) {
    chosen.insert(index);
  }
  const auto rivals = transformed(chosen, [&](std::int64_t index) { return &scores.at(index); });
  const std::vector<double> places =
      places_of(rivals, draw_weights(rivals.front()->losses.size(), random));
  std::set<std::pair<double, std::int64_t>> order;
  for (const std::int64_t index : chosen) order.emplace(places[order.size()], index);
  const auto indices = std::views::values(order);
  return {indices.begin(), indices.end()};
}

}  // namespace

TpeSearcher::TpeSearcher(const Space& space, std::uint64_t seed, std::unique_ptr<Searcher> opening,
                         std::int64_t given)
    : space_(space), seed_(mix_seed(seed, "tpe")), opening_(std::move(opening)), given_(given) {}

void TpeSearcher::on_precedent(const Precedent& precedent) {
  if (precedent.is_exact) tried_.add(precedent.point);
  trials_.push_back({positions_of(space_, precedent.point)});
  ++precedents_;
  for (const auto& [epoch, score] : precedent.results) add_result(precedents_ - 1, epoch, score);
}

void TpeSearcher::on_start(std::int64_t trial, const Json& config) {
  const std::int64_t index = precedents_ + trial;
  const Trial unplaced{Positions(space_.parameters().size())};
  if (index >= std::ssize(trials_)) trials_.resize(index + 1, unplaced);
  const auto [point, is_exact] = space_.place(config);
  trials_[index].positions = positions_of(space_, point);
  if (is_exact) tried_.add(point);
}

void TpeSearcher::on_result(std::int64_t trial, int epoch, const Score& score) {
  add_result(precedents_ + trial, epoch, score);
}

void TpeSearcher::on_failure(std::int64_t trial) { trials_.at(precedents_ + trial).spoilt = true; }

void TpeSearcher::add_result(std::int64_t index, int epoch, const Score& score) {
  if (!score.is_finite()) {
    trials_.at(index).spoilt = true;
    return;
  }
  Rung& rung = rungs_[epoch];
  rung.order.emplace(score.excess, score.loss(), index);
  if (index < precedents_) ++rung.inherited;
  if (score.losses.size() > 1) {
    rung.scores.insert_or_assign(index, score);
    rung.front.add(index, score);
  }
}

std::vector<std::int64_t> TpeSearcher::good_trials(Random& random) const {
  // A rung that only older sweeps have reached must not outweigh today's results for ever.
  const auto of_today = [](const Rung& rung) {
    return rung.order.size() - rung.inherited >= kEnoughResults;
  };
  const auto of_all = [](const Rung& rung) { return rung.order.size() >= kEnoughResults; };
  const auto of_old = [](const Rung& rung) { return rung.inherited >= kEnoughPrecedents; };
  for (const auto has_enough : {+of_today, +of_all, +of_old}) {
    for (const auto& [epoch, rung] : std::views::reverse(rungs_)) {
      if (!has_enough(rung)) continue;
      if (std::vector<std::int64_t> good = best_of(rung, random); !good.empty()) return good;
    }
  }
  return {};
}

std::vector<std::int64_t> TpeSearcher::best_of(const Rung& rung, Random& random) const {
  const auto share = std::ceil(kGoodShare * static_cast<double>(rung.order.size()));
  const std::size_t wanted = std::min(static_cast<std::size_t>(share), kMostGood);
  std::vector<std::int64_t> good;
  const auto take = [&](const auto& indices) {
    for (const std::int64_t index : indices) {
      if (!trials_.at(index).spoilt) good.push_back(index);
      if (good.size() == wanted) break;
    }
  };
  if (rung.scores.empty()) {
    take(rung.order | std::views::elements<2>);
  } else {
    take(traded_off(rung.scores, rung.front, random));
  }
  return good;
}

Kernels TpeSearcher::kernels_of_good(const std::vector<std::int64_t>& good) const {
  // Weights fall with rank, and average 1.
  Kernels kernels;
  double total = 0;
  for (const std::int64_t trial : good) {
    kernels.push_back({&trials_[trial].positions, 1 / static_cast<double>(kernels.size() + 1)});
    total += kernels.back().weight;
  }
  for (ParzenDensity::Kernel& kernel : kernels) {
    kernel.weight *= static_cast<double>(good.size()) / total;
  }
  return kernels;
}

Kernels TpeSearcher::kernels_of_rest(const std::vector<std::int64_t>& good) const {
  // Every recent trial has a kernel. Among earlier ones, one stands for each `stride`.
  const std::int64_t first_recent = std::max<std::int64_t>(0, std::ssize(trials_) - kRecentTrials);
  const std::int64_t stride = first_recent / kEarlierTrials + 1;
  Kernels kernels;
  for (std::int64_t trial = 0; trial < std::ssize(trials_);) {
    const std::int64_t weight = std::clamp<std::int64_t>(first_recent - trial, 1, stride);
    if (std::ranges::find(good, trial) == good.end()) {
      kernels.push_back({&trials_[trial].positions, static_cast<double>(weight)});
    }
    trial += weight;
  }
  return kernels;
}

Json TpeSearcher::unguided(std::int64_t trial) {
  return tried_.untried(opening_->suggest(trial), trial);
}

Json TpeSearcher::suggest(std::int64_t trial) {
  if (trial < given_) return opening_->suggest(trial);
  Random random(mix_seed(seed_, static_cast<std::uint64_t>(trial)));
  const std::vector<std::int64_t> good = good_trials(random);
  if (good.empty()) return unguided(trial);

  Kernels kernels = kernels_of_good(good);
  std::vector<double> spreads(space_.parameters().size());
  for (std::size_t i = 0; i < spreads.size(); ++i) spreads[i] = kernel_spread(space_, i, kernels);
  const ParzenDensity promising(space_, std::move(kernels), spreads);
  for (const Parameter& parameter : space_.parameters()) {
    // Trials under one option say little of another that has parameters of its own. Counting them
    // against it would keep it from ever being explored.
    if (parameter.condition) spreads[parameter.condition->parameter] = kBranchSpread;
    for (const Parameter::Gate& gate : parameter.gates) {
      if (!gate.options.empty()) spreads[gate.parameter] = kBranchSpread;
    }
  }
  const ParzenDensity rest(space_, kernels_of_rest(good), spreads);

  Point best;
  double best_ratio = -std::numeric_limits<double>::infinity();
  for (int drawn = 0, fresh = 0; fresh < kCandidates && drawn < kMostCandidates; ++drawn) {
    Point candidate = promising.sample(random);
    if (tried_.contains(candidate) || !space_.allows(candidate)) continue;
    ++fresh;
    const Positions positions = positions_of(space_, candidate);
    const double ratio = promising.log_density(positions) - rest.log_density(positions);
    if (ratio > best_ratio) {
      best_ratio = ratio;
      best = std::move(candidate);
    }
  }
  return best.empty() ? unguided(trial) : space_.config(best);
}

}  // namespace rung
