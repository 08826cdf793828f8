#include "scheduler/search/tpe.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "base/random.h"

namespace rung {
namespace {

// These were chosen on test functions other than the benchmarks'. Results change little nearby.
constexpr std::size_t kEnoughResults = 10;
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

}  // namespace

TpeSearcher::TpeSearcher(const Space& space, std::uint64_t seed, std::unique_ptr<Searcher> opening,
                         std::int64_t given)
    : space_(space), seed_(mix_seed(seed, "tpe")), opening_(std::move(opening)), given_(given) {}

void TpeSearcher::on_start(std::int64_t trial, const Json& config) {
  const Trial unplaced{Positions(space_.parameters().size())};
  if (trial >= std::ssize(trials_)) trials_.resize(trial + 1, unplaced);
  try {
    trials_[trial].positions = positions_of(space_, space_.locate(Field(config)));
    tried_.insert(trials_[trial].positions);
  } catch (const FieldError&) {
    // It ran before the space was narrowed, so it must not draw new trials towards itself.
    trials_[trial].spoilt = true;
  }
}

void TpeSearcher::on_result(std::int64_t trial, int epoch, double loss) {
  if (std::isfinite(loss)) {
    rungs_[epoch].emplace(loss, trial);
  } else {
    on_failure(trial);
  }
}

void TpeSearcher::on_failure(std::int64_t trial) { trials_.at(trial).spoilt = true; }

std::vector<std::int64_t> TpeSearcher::good_trials() const {
  std::vector<std::int64_t> good;
  for (const auto& [epoch, results] : std::views::reverse(rungs_)) {
    if (results.size() < kEnoughResults) continue;
    const auto share = std::ceil(kGoodShare * static_cast<double>(results.size()));
    const std::size_t wanted = std::min(static_cast<std::size_t>(share), kMostGood);
    for (const auto& [loss, trial] : results) {
      if (!trials_.at(trial).spoilt) good.push_back(trial);
      if (good.size() == wanted) break;
    }
    if (!good.empty()) break;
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

bool TpeSearcher::was_tried(const Json& config) const {
  return tried_.contains(positions_of(space_, space_.locate(Field(config))));
}

Json TpeSearcher::unguided(std::int64_t trial) {
  Json config = opening_->suggest(trial);
  if (!was_tried(config) || std::ssize(tried_) >= size_.value_or(INT64_MAX)) return config;
  Random random(mix_seed(mix_seed(seed_, "fresh"), static_cast<std::uint64_t>(trial)));
  for (int drawn = 0; drawn < kMostCandidates; ++drawn) {
    Json other = space_.config(space_.draw(random.below(UINT64_MAX)));
    if (!was_tried(other)) return other;
  }
  // The last few of a small space may be very unlikely draws.
  for (std::int64_t index = 0; index < size_.value_or(0); ++index) {
    Json other = space_.config(space_.grid_point(index));
    if (!was_tried(other)) return other;
  }
  return config;
}

Json TpeSearcher::suggest(std::int64_t trial) {
  const std::vector<std::int64_t> good = good_trials();
  if (trial < given_) return opening_->suggest(trial);
  if (good.empty()) return unguided(trial);

  Kernels kernels = kernels_of_good(good);
  std::vector<double> spreads(space_.parameters().size());
  for (std::size_t i = 0; i < spreads.size(); ++i) spreads[i] = kernel_spread(space_, i, kernels);
  const ParzenDensity promising(space_, std::move(kernels), spreads);
  for (const Parameter& parameter : space_.parameters()) {
    // Trials under one option say little of another that has parameters of its own. Counting them
    // against it would keep it from ever being explored.
    if (parameter.condition) spreads[parameter.condition->parameter] = kBranchSpread;
  }
  const ParzenDensity rest(space_, kernels_of_rest(good), spreads);

  Random random(mix_seed(seed_, static_cast<std::uint64_t>(trial)));
  Point best;
  double best_ratio = -std::numeric_limits<double>::infinity();
  for (int drawn = 0, fresh = 0; fresh < kCandidates && drawn < kMostCandidates; ++drawn) {
    Point candidate = promising.sample(random);
    const Positions positions = positions_of(space_, candidate);
    if (tried_.contains(positions)) continue;
    ++fresh;
    const double ratio = promising.log_density(positions) - rest.log_density(positions);
    if (ratio > best_ratio) {
      best_ratio = ratio;
      best = std::move(candidate);
    }
  }
  return best.empty() ? unguided(trial) : space_.config(best);
}

}  // namespace rung
