#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/random.h"
#include "tests/scheduler/search/spaces.h"

namespace rung {
namespace {

SearchOptions tpe_options(std::uint64_t seed = 0) { return {SearchKind::kTpe, seed}; }

// One slot, one rung.
template <typename Loss>
std::vector<Json> optimise(const Space& space, const SearchOptions& options, int trials,
                           const Loss& loss) {
  const auto searcher = make_searcher(space, options);
  std::vector<Json> configs;
  for (int trial = 0; trial < trials; ++trial) {
    configs.push_back(searcher->suggest(trial));
    searcher->on_start(trial, configs.back());
    searcher->on_result(trial, 1, loss(configs.back()));
  }
  return configs;
}

TEST(Tpe, RepeatsNoConfigurationWhileOthersRemain) {
  const Space space = space_of("{a: {choice: [1, 2, 3]}, b: {int: [1, 8], log: true}}");
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const auto configs = optimise(space, tpe_options(seed), 26,
                                  [](const Json& config) { return config["b"].get<double>(); });
    EXPECT_EQ(std::set(configs.begin(), configs.begin() + 24).size(), 24) << seed;
  }
}

// A searcher that has seen 60 trials start, at x = 0/60, 1/60 and so on.
class TpeOnALine : public testing::Test {
 protected:
  static constexpr int kTrials = 60;

  TpeOnALine() {
    for (int trial = 0; trial < kTrials; ++trial) searcher_->on_start(trial, {{"x", x_of(trial)}});
  }

  static double x_of(int trial) { return trial / double{kTrials}; }

  void report(int epoch, double best_x, int stride = 1) {
    for (int trial = 0; trial < kTrials; trial += stride) {
      searcher_->on_result(trial, epoch, std::abs(x_of(trial) - best_x));
    }
  }

  double median_suggestion() {
    std::vector<double> suggested(21);
    for (int i = 0; i < 21; ++i) suggested[i] = searcher_->suggest(kTrials + i)["x"];
    std::ranges::sort(suggested);
    return suggested[10];
  }

  const Space space_ = space_of("{x: {uniform: [0, 1]}}");
  const std::unique_ptr<Searcher> searcher_ = make_searcher(space_, tpe_options());
};

TEST_F(TpeOnALine, LearnsFromTheHighestRungWithEnoughResults) {
  report(1, 0.2);
  report(9, 0.5, 20);
  EXPECT_NEAR(median_suggestion(), 0.2, 0.1);
  report(3, 0.8, 3);
  EXPECT_NEAR(median_suggestion(), 0.8, 0.1);
}

TEST_F(TpeOnALine, FailedTrialsAreBadWhateverTheyReportedBefore) {
  report(1, 0);
  for (int trial = 0; trial < kTrials / 2; ++trial) searcher_->on_failure(trial);
  EXPECT_NEAR(median_suggestion(), 0.6, 0.1);
}

TEST_F(TpeOnALine, DivergedTrialsAreBadWhateverTheyReportedBefore) {
  report(1, 0);
  for (int trial = 0; trial < kTrials / 2; ++trial) {
    searcher_->on_result(trial, 3, trial % 2 == 0 ? NAN : -INFINITY);
  }
  EXPECT_NEAR(median_suggestion(), 0.6, 0.1);
}

TEST_F(TpeOnALine, RunningTrialsPushNewOnesAway) {
  report(1, 0.5);
  const double crowded = median_suggestion();
  for (int i = 0; i < 20; ++i) searcher_->on_start(kTrials + i, {{"x", crowded}});
  for (int i = 20; i < 30; ++i) {
    EXPECT_GT(std::abs(searcher_->suggest(kTrials + i)["x"].get<double>() - crowded), 0.03);
  }
}

TEST_F(TpeOnALine, GoesOnWhenEveryTrialFailed) {
  report(1, 0.5);
  for (int trial = 0; trial < kTrials; ++trial) searcher_->on_failure(trial);
  EXPECT_EQ(searcher_->suggest(kTrials), make_searcher(space_, {})->suggest(kTrials));
}

TEST(Tpe, FindsTheBestOptionAndItsOwnParameters) {
  const Space space = space_of(kOptimizerSpace);
  const auto loss = [](const Json& config) {
    const Json& optimizer = config["optimizer"];
    const double lr = std::log10(optimizer["lr"].get<double>());
    const double depth = std::abs(config["depth"].get<int>() - 3);
    if (optimizer["type"] == "adam") return depth + 1 + std::abs(lr + 4);
    return depth + std::abs(lr + 1) + std::abs(optimizer["momentum"].get<double>() - 0.9);
  };
  const auto mean_best = [&](SearchKind kind) {
    double sum = 0;
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
      sum += loss(std::ranges::min(optimise(space, {kind, seed}, 80, loss), {}, loss));
    }
    return sum / 10;
  };
  EXPECT_LT(mean_best(SearchKind::kTpe), mean_best(SearchKind::kRandom) / 3);
}

TEST(Tpe, RepeatsNothingWhileASmallSpaceHasMuchLeft) {
  const Space space = space_of("{a: {int: [1, 8]}, b: {choice: [1, 2, 3, 4, 5, 6, 7, 8]}}");
  const auto loss = [](const Json& config) {
    return config["a"].get<int>() + config["b"].get<int>();
  };
  const std::vector<Json> configs = optimise(space, tpe_options(), 100, loss);
  std::set<Json> tried(configs.begin(), configs.begin() + 10);
  for (int trial = 10; trial < 45; ++trial) EXPECT_TRUE(tried.insert(configs[trial]).second);
}

TEST(Tpe, ResumesExactlyFromStoredConfigurations) {
  struct Result {
    std::int64_t trial;
    int epoch;
    double loss;
  };
  const Space space = space_of(kOptimizerSpace);
  const auto live = make_searcher(space, tpe_options(3));
  std::vector<std::string> stored;
  std::vector<Result> results;
  std::vector<std::int64_t> failures;
  Random random(3);
  for (std::int64_t trial = 0; trial < 450; ++trial) {
    const Json config = live->suggest(trial);
    if (trial % 64 == 0) {
      const auto resumed = make_searcher(space, tpe_options(3));
      for (std::int64_t id = 0; id < trial; ++id) resumed->on_start(id, Json::parse(stored[id]));
      for (const Result& result : results) {
        resumed->on_result(result.trial, result.epoch, result.loss);
      }
      for (const std::int64_t id : failures) resumed->on_failure(id);
      EXPECT_EQ(resumed->suggest(trial), config);
    }
    live->on_start(trial, config);
    stored.push_back(to_text(config));

    const auto earlier = static_cast<std::int64_t>(random.below(trial + 1));
    if (random.below(10) == 0) {
      live->on_failure(failures.emplace_back(earlier));
    } else {
      results.push_back({earlier, random.below(4) == 0 ? 3 : 1, std::round(random.normal() * 5)});
      live->on_result(earlier, results.back().epoch, results.back().loss);
    }
  }
}

}  // namespace
}  // namespace rung
