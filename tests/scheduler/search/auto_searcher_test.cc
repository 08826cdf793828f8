#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>
#include <set>

#include "base/random.h"
#include "tests/scheduler/search/spaces.h"

namespace rung {
namespace {

using ScoreOf = std::function<Score(const Json&)>;

// Runs trials one after another, each of which reports once.
std::vector<Json> run_trials(Searcher& searcher, int trials, const ScoreOf& score) {
  std::vector<Json> configs;
  for (int trial = 0; trial < trials; ++trial) {
    configs.push_back(searcher.suggest(trial));
    searcher.on_start(trial, configs.back());
    searcher.on_result(trial, 1, score(configs.back()));
  }
  return configs;
}

std::vector<Json> run_trials(const Space& space, const SearchOptions& options, int trials,
                             const ScoreOf& score) {
  return run_trials(*make_searcher(space, options), trials, score);
}

double least_loss(const std::vector<Json>& configs, const ScoreOf& score) {
  double least = HUGE_VAL;
  for (const Json& config : configs) least = std::fmin(least, score(config).loss());
  return least;
}

std::int64_t count_from(const std::vector<Json>& configs, int first,
                        const std::function<bool(const Json&)>& wanted) {
  return std::count_if(configs.begin() + first, configs.end(), wanted);
}

double distance_to(const Json& config, double x, double y) {
  return std::hypot(config["x"].get<double>() - x, config["y"].get<double>() - y);
}

Score bowl(const Json& config) { return std::pow(distance_to(config, 0.3, 0.7), 2); }

constexpr const char* kSquare = "{x: {uniform: [0, 1]}, y: {uniform: [0, 1]}}";
const SearchOptions kAuto{SearchKind::kAuto};

TEST(Auto, RefinesASmoothFunctionAtAnyScale) {
  const Space space = space_of(kSquare);
  for (const double scale : {1e-200, 1.0, 1e300}) {
    const auto scaled = [&](const Json& config) { return scale * (bowl(config).loss() - 1); };
    EXPECT_LT(least_loss(run_trials(space, kAuto, 30, scaled), bowl), 1e-5) << scale;
  }
}

TEST(Auto, IsNotThrownByWildOrMissingLosses) {
  const ScoreOf cliffs = [](const Json& config) {
    return config["x"] > 0.8 ? Score(1e30) : config["y"] < 0.2 ? Score(NAN) : bowl(config);
  };
  const auto configs = run_trials(space_of(kSquare), kAuto, 50, cliffs);
  EXPECT_LT(least_loss(configs, cliffs), 1e-3);
  EXPECT_LE(count_from(configs, 20, [&](const Json& it) { return !(cliffs(it).loss() < 9); }), 6);
}

TEST(Auto, RefinesTrialsThatReportOnceThoughTheyWereMeantToGoOn) {
  const Space space = space_of(kSquare);
  const auto searcher = make_searcher(space, kAuto);
  const std::vector<Json> expected = run_trials(space, kAuto, 20, bowl);
  for (int trial = 0; trial < 20; ++trial) {
    ASSERT_EQ(searcher->suggest(trial), expected[trial]);
    searcher->on_start(trial, expected[trial]);
    searcher->on_result(trial, 1, bowl(expected[trial]));
    if (trial % 3 == 0) searcher->on_result(trial, 3, bowl(expected[trial]));
  }
}

TEST(Auto, FindsTheBestOptionAndItsOwnParameters) {
  const ScoreOf loss = [](const Json& config) {
    const Json& optimizer = config["optimizer"];
    const double lr = std::log10(optimizer["lr"].get<double>());
    const double depth = std::abs(config["depth"].get<int>() - 3);
    if (optimizer["type"] == "adam") return depth + 1 + std::abs(lr + 4);
    return depth + std::abs(lr + 1) + std::abs(optimizer["momentum"].get<double>() - 0.9);
  };
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const auto configs = run_trials(space_of(kOptimizerSpace), {SearchKind::kAuto, seed}, 50, loss);
    EXPECT_LT(least_loss(configs, loss), 0.1) << seed;
  }
}

TEST(Auto, LeavesASecondBestBasinThoughResultsAreNoisy) {
  Json section;
  for (const char* name : {"x", "y", "z"}) section[name] = yaml("{uniform: [-1, 1]}");
  for (const char* name : {"p", "q", "r"}) {
    section[name] = yaml("{choice: ['0.5', '-1', '0.25', '-0.5', '1', '0', '-0.75', '0.75']}");
  }
  const Space space = Space::parse(Field(section));
  const ScoreOf ackley = [](const Json& config) {
    double square = 0, ripple = 0;
    for (const Json& value : config) {
      const double x =
          value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
      square += x * x / 6;
      ripple += std::cos(2 * std::numbers::pi * x) / 6;
    }
    return 20 + std::numbers::e - 20 * std::exp(-0.2 * std::sqrt(square)) - std::exp(ripple);
  };
  int found = 0;
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const auto noisy = [&](const Json& it) { return ackley(it).loss() + 0.1 * random.normal(); };
    const auto configs = run_trials(space, {SearchKind::kAuto, seed}, 100, noisy);
    found += least_loss(configs, ackley) < 0.3 ? 1 : 0;
  }
  EXPECT_GE(found, 7);  // Without the discount for noise, about one does.
}

TEST(Auto, FindsTheFewThatMatterAmongAHundredParameters) {
  Json section = yaml(kSquare);
  for (int i = 0; i < 98; ++i) section["idle" + std::to_string(i)] = yaml("{uniform: [0, 1]}");
  const auto configs = run_trials(Space::parse(Field(section)), kAuto, 70, bowl);
  // Random search puts one in eight so near.
  EXPECT_GE(count_from(configs, 50, [](const Json& it) { return bowl(it).loss() < 0.04; }), 8);
}

TEST(Auto, StepsOffPlateaus) {
  const auto rounded = [](const Json& config) {
    return Json{{"x", std::round(config["x"].get<double>() * 8) / 8},
                {"y", std::round(config["y"].get<double>() * 8) / 8}};
  };
  const auto loss = [&](const Json& it) { return distance_to(rounded(it), 0.31, 0.73); };
  std::set<Json> cells;
  for (const Json& it : run_trials(space_of(kSquare), kAuto, 40, loss)) cells.insert(rounded(it));
  EXPECT_GE(cells.size(), 24);
  EXPECT_TRUE(cells.contains({{"x", 0.25}, {"y", 0.75}}));
}

TEST(Auto, SpreadsOutTrialsThatRunAtOnce) {
  const Space space = space_of(kSquare);
  const auto searcher = make_searcher(space, kAuto);
  run_trials(*searcher, 10, bowl);
  std::vector<Json> running;
  for (int trial = 10; trial < 18; ++trial) {
    const Json config = searcher->suggest(trial);
    searcher->on_start(trial, config);
    for (const Json& other : running) EXPECT_GT(distance_to(config, other["x"], other["y"]), 0.005);
    running.push_back(config);
  }
}

// Sixty trials along a line, and the median of what is suggested next.
class AutoOnALine : public testing::Test {
 protected:
  static constexpr int kTrials = 60;

  AutoOnALine() {
    for (int trial = 0; trial < kTrials; ++trial) searcher_->on_start(trial, {{"x", x_of(trial)}});
  }

  static double x_of(int trial) { return trial / double{kTrials}; }

  void report(int epoch, double best_x, int first, int end) {
    for (int trial = first; trial < end; ++trial) {
      searcher_->on_result(trial, epoch, std::abs(x_of(trial) - best_x) - epoch);
    }
  }

  double median_suggestion() {
    std::vector<double> suggested(11);
    for (int i = 0; i < 11; ++i) suggested[i] = searcher_->suggest(kTrials + i)["x"];
    std::ranges::sort(suggested);
    return suggested[5];
  }

  const Space space_ = space_of("{x: {uniform: [0, 1]}}");
  const std::unique_ptr<Searcher> searcher_ = make_searcher(space_, kAuto);
};

TEST_F(AutoOnALine, LearnsFromTrialsThatStoppedEarly) {
  report(1, 0.201, 0, kTrials);
  report(3, 0.201, 10, 14);
  EXPECT_NEAR(median_suggestion(), 0.2, 0.05);
}

TEST_F(AutoOnALine, LooksBeyondWhatTheFirstEpochFavoursOnceThatHasMisled) {
  report(1, 0, 0, kTrials);
  report(3, 1, 0, 20);
  EXPECT_GT(median_suggestion(), 0.28);
}

TEST_F(AutoOnALine, FailedTrialsAreBadWhateverTheyReportedBefore) {
  report(1, 0, 0, kTrials);
  for (int trial = 0; trial < kTrials / 2; ++trial) searcher_->on_failure(trial);
  EXPECT_NEAR(median_suggestion(), 0.55, 0.06);
}

TEST_F(AutoOnALine, GoesOnWhenEveryTrialFailedOrTiedOrLiesOutsideTheSpace) {
  for (int trial = 0; trial < kTrials; ++trial) searcher_->on_result(trial, 1, 7);
  EXPECT_NEAR(median_suggestion(), 0.5, 0.5);
  for (int trial = 0; trial < kTrials; ++trial) searcher_->on_failure(trial);
  searcher_->on_start(kTrials, {{"x", 7}});
  searcher_->on_result(kTrials, 1, -1);
  EXPECT_NEAR(median_suggestion(), 0.5, 0.5);
}

TEST(Auto, ResumesExactlyFromStoredConfigurationsInAnyOrderOfResults) {
  struct Result {
    std::int64_t trial;
    int epoch;
    double loss;
  };
  const Space space = space_of(kOptimizerSpace);
  const auto live = make_searcher(space, kAuto);
  std::vector<std::string> stored;
  std::vector<Result> results;
  std::vector<std::int64_t> failures;
  std::vector<int> epochs;
  Random random(3);
  for (std::int64_t trial = 0; trial < 700; ++trial) {
    const bool is_checked = trial % 50 < 2;
    const bool is_asked = is_checked || trial % 50 > 46;
    const Json config = is_asked ? live->suggest(trial) : space.config(space.draw(trial));
    if (is_checked) {
      const auto resumed = make_searcher(space, kAuto);
      for (std::int64_t id = 0; id < trial; ++id) resumed->on_start(id, Json::parse(stored[id]));
      std::ranges::reverse(results);
      for (const Result& it : results) resumed->on_result(it.trial, it.epoch, it.loss);
      for (const std::int64_t id : failures) resumed->on_failure(id);
      EXPECT_EQ(resumed->suggest(trial), config) << trial;
    }
    live->on_start(trial, config);
    stored.push_back(to_text(config));
    epochs.push_back(0);

    for (int event = 0; event < 2; ++event) {
      const auto id = trial - static_cast<std::int64_t>(random.below(std::min(trial + 1, 9L)));
      if (random.below(20) == 0) {
        live->on_failure(failures.emplace_back(id));
      } else {
        results.push_back({id, ++epochs[id], std::round(random.normal() * 50)});
        live->on_result(id, results.back().epoch, results.back().loss);
      }
    }
  }
}

// What every searcher that learns must do.
class Learner : public testing::TestWithParam<SearchKind> {
 protected:
  SearchOptions options(std::uint64_t seed = 0) const { return {GetParam(), seed}; }

  // Thirty random trials of `older`, as `space` sees them.
  std::unique_ptr<Searcher> child(const Space& space, const Space& older, const ScoreOf& score) {
    auto searcher = make_searcher(space, options());
    for (const Json& config : first_configs(older, 30)) {
      const Point point = space.approximate(config);
      searcher->on_precedent({point, space.is_exactly(point, config), {{1, score(config)}}});
    }
    return searcher;
  }
};

INSTANTIATE_TEST_SUITE_P(, Learner, testing::Values(SearchKind::kAuto, SearchKind::kTpe),
                         [](const auto& it) { return it.index == 0 ? "auto" : "tpe"; });

TEST_P(Learner, RepeatsNoConfigurationWhileOthersRemain) {
  const Space space =
      space_of("{a: {choice: [3, 1, 2]}, b: {choice: [u, {int: [1, 7], log: true}]}}");
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const auto configs =
        run_trials(space, options(seed), 27, [](const Json& it) { return it["a"].get<double>(); });
    EXPECT_EQ(std::set(configs.begin(), configs.begin() + 24).size(), 24) << seed;
  }
}

TEST_P(Learner, SuggestsOnlyWhatIsAllowedAndStillLearns) {
  const Json root = yaml("{require: [x + y > 1.7]}");
  const Space space = space_of(kSquare).with_rules(Field(root), false);
  const auto configs = run_trials(space, options(), 50, bowl);
  for (const Json& it : configs) EXPECT_GT(it["x"].get<double>() + it["y"].get<double>(), 1.7);
  EXPECT_LT(least_loss(configs, bowl), 0.255);  // The least that is allowed is 0.25.
}

TEST_P(Learner, IsSteeredByConstraints) {
  const auto limited = [](const Json& config) {
    return Score(bowl(config).losses, std::max(0.0, 0.8 - config["x"].get<double>()));
  };
  const auto configs = run_trials(space_of(kSquare), options(), 60, limited);
  const auto is_good = [](const Json& it) { return it["x"] >= 0.8 && bowl(it).loss() < 0.4; };
  EXPECT_GE(count_from(configs, 30, is_good), 12);  // Random search has 2.
}

TEST_P(Learner, CoversTheParetoFront) {
  const auto both = [](const Json& config) {
    return Score({distance_to(config, 0.2, 0.5), distance_to(config, 0.8, 0.5)}, 0);
  };
  std::map<double, std::int64_t> near = {{0.3, 0}, {0.5, 0}, {0.7, 0}};
  for (SearchOptions seeded = options(); const std::uint64_t seed : {1, 2, 3, 4}) {
    seeded.seed = seed;
    const auto configs = run_trials(space_of(kSquare), seeded, 100, both);
    for (auto& [x, count] : near) {
      count +=
          count_from(configs, 30, [&](const Json& it) { return distance_to(it, x, 0.5) < 0.1; });
    }
  }
  for (const auto& [x, count] : near) EXPECT_GE(count, 20) << x;  // Random search has 9 in each.
}

TEST_P(Learner, StartsFromWhatAnOlderSweepFound) {
  const Space space = space_of(kSquare);
  const auto configs = run_trials(*child(space, space, bowl), 9, bowl);
  EXPECT_GE(count_from(configs, 0, [](const Json& it) { return bowl(it).loss() < 0.04; }), 5);
}

TEST_P(Learner, ExploresAWidenedRangeAndAnAddedParameter) {
  const Space older = space_of("{x: {uniform: [0.5, 1]}}"), space = space_of(kSquare);
  const auto before = [](const Json& it) { return bowl({{"x", it["x"]}, {"y", 0.4}}); };
  EXPECT_LT(least_loss(run_trials(*child(space, older, before), 40, bowl), bowl), 0.005);
}

TEST_P(Learner, RetrainsNothingThatAnOlderSweepTried) {
  const Space space = space_of("{x: {int: [0, 6]}, y: {int: [0, 6]}}");
  const std::vector<Json> older = first_configs(space, 30);
  std::set<Json> tried(older.begin(), older.end());
  for (const Json& config : run_trials(*child(space, space, bowl), 49 - tried.size(), bowl)) {
    EXPECT_TRUE(tried.insert(config).second) << config;
  }
}

}  // namespace
}  // namespace rung
