#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "scheduler/search/beta_distribution.h"
#include "tests/scheduler/search/spaces.h"

namespace rung {
namespace {

Parameter only_parameter(const std::string& distribution) {
  return space_of("{x: " + distribution + "}").parameters().at(0);
}

TEST(Distributions, QuantilesAreThoseOfTheFormulas) {
  const std::vector<std::tuple<std::string, double, double>> quantiles = {
      {"{lognormal: [2, 0.5]}", 0.5, std::exp(2)},
      {"{lognormal: [-7, 2]}", 0.841366, std::exp(-5)},
      {"{lognormal: [0, 1], within: [1, 1e9]}", 0.682689, std::numbers::e},
      {"{betavariate: [1, 1]}", 0.3, 0.3},
      {"{betavariate: [2, 1]}", 0.25, 0.5},
      {"{betavariate: [1, 3]}", 0.875, 0.5},
      {"{betavariate: [0.5, 0.5]}", 1.0 / 3, 0.25},
      {"{betavariate: [10000, 10000]}", 0.5, 0.5},
  };
  for (const auto& [distribution, position, value] : quantiles) {
    const Parameter parameter = only_parameter(distribution);
    EXPECT_NEAR(parameter.at(position), value, 1e-4 * value) << distribution;
    EXPECT_NEAR(parameter.position(value), position, 1e-5) << distribution;
  }
  EXPECT_NEAR(beta_share_below(kLeastBetaShape, 1, 1e-100), 0.1, 1e-12);
}

TEST(Distributions, RoundingIsThatOfTheContinuousDraw) {
  const std::vector<std::pair<std::string, double>> roundings = {
      {"uniform: [1, 20]", 8},      {"uniform: [-0.33, 0.71]", 0.1}, {"loguniform: [16, 500]", 8},
      {"loguniform: [0.01, 9]", 1}, {"normal: [3, 2]", 0.5},         {"lognormal: [1, 1]", 2},
      {"betavariate: [2, 5]", 0.05}};
  for (const auto& [distribution, multiple] : roundings) {
    const Parameter plain = only_parameter("{" + distribution + "}");
    const Parameter rounded =
        only_parameter(fmt::format("{{{}, round: {}}}", distribution, multiple));
    for (int draw = 0; draw < 200; ++draw) {
      const double position = (draw + 0.37) / 200;
      EXPECT_NEAR(rounded.at(position), std::round(plain.at(position) / multiple) * multiple, 1e-12)
          << distribution;
    }
    double total = 0;
    for (std::int64_t index = 0; index < rounded.count(); ++index) {
      const double value = rounded.nth(index);
      EXPECT_EQ(rounded.at(rounded.position(value)), value) << distribution;
      total += rounded.width(value);
    }
    EXPECT_NEAR(total, 1, 1e-9) << distribution;
  }
}

TEST(Distributions, RoundedValuesHaveTheTypeOfTheMultipleAndNoStrayDigits) {
  const std::vector<std::pair<std::string, std::string>> grids = {
      {"{uniform: [1, 20], round: 8}", "[0,8,16]"},
      {"{uniform: [4, 21], round: 8.0}", "[8.0,16.0,24.0]"},
      {"{uniform: [0.29, 0.61], round: 0.1}", "[0.3,0.4,0.5,0.6]"},
      {"{uniform: [-0.3, 0.1], round: 0.1}", "[-0.3,-0.2,-0.1,0.0,0.1]"},
      {"{uniform: [3, 3], round: 2}", "[4]"}};
  for (const auto& [distribution, values] : grids) {
    const Space space = space_of("{x: " + distribution + "}");
    Json found = Json::array();
    for (std::int64_t index = 0; index < space.grid_size(); ++index) {
      const Json config = space.config(space.grid_point(index));
      EXPECT_EQ(space.locate(Field(config)), space.grid_point(index));
      found.push_back(config["x"]);
    }
    EXPECT_EQ(to_text(found), values);
  }
}

TEST(Distributions, OptionsAreDrawnWithTheirProbabilities) {
  const Space space = space_of("{x: {choice: [a, b, c], probabilities: [0.7, 0.1, 0.2]}}");
  const std::vector<Json> configs = first_configs(space, 2000);
  for (const auto& [option, share] : {std::pair{"a", 0.7}, {"b", 0.1}, {"c", 0.2}}) {
    EXPECT_NEAR(std::ranges::count(configs, Json{{"x", option}}) / 2000.0, share, 0.03);
  }
  EXPECT_EQ(space.parameters()[0].at(1), 2);
  EXPECT_NEAR(space.parameters()[0].position(1), 0.75, 1e-12);
  EXPECT_EQ(space.grid_size(), 3);
}

TEST(Distributions, TpeFindsTheBestOfRoundedValuesAndRareOptions) {
  const Space space = space_of(R"({width: {loguniform: [0.1, 500], round: 8},
      rate: {lognormal: [0, 1]}, kind: {choice: [usual, rare], probabilities: [0.8, 0.2]}})");
  const auto searcher = make_searcher(space, {.kind = SearchKind::kTpe});
  int good = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Json config = searcher->suggest(trial);
    const double loss = std::abs(std::log((config["width"].get<double>() + 1) / 65)) +
                        (config["kind"] == "rare" ? 0 : 2);
    searcher->on_start(trial, config);
    searcher->on_result(trial, 1, loss);
    good += static_cast<int>(trial >= 50 && loss < 1);
  }
  EXPECT_GT(good, 20);  // Random search would have 2 or 3.
}

TEST(Distributions, SettingsMayBeNamedLikeThem) {
  const Space space = space_of(R"({adam: {beta: 0.9, betas: [0.9, 0.99]},
                                   loss: {mapping_of: {value: {int: [2, 2]}, normal: 1}}})");
  EXPECT_EQ(first_configs(space, 1)[0],
            yaml("{adam: {beta: 0.9, betas: [0.9, 0.99]}, loss: {value: 2, normal: 1}}"));
}

TEST(Distributions, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"{uniform: [0, 1], round: 0}", "/x/round: round is 0; it must be above 0."},
      {"{uniform: [0, 1], round: 0.1, step: 0.1}", "both a step and a round"},
      {"{uniform: [0, 1e30], round: 1}", "cannot be rounded"},
      {"{lognormal: [1000, 1]}", "the logarithm's mean"},
      {"{lognormal: [0, 1], within: [0, 1]}", "start it above 0"},
      {"{log_normal: [0, 1]}", "did you mean 'lognormal'?"},
      {"{betavariate: [0, 1]}", "0.01 or more"},
      {"{choice: [a, b], probabilities: [1]}", "a list of 2"},
      {"{choice: [a, b], probabilities: [1, 0]}", "above 0"},
      {"{choice: [a, b], probabilities: [0.5, 0.6]}", "add up to 1.1"}};
  for (const auto& [distribution, message] : mistakes) {
    EXPECT_THAT(field_error_of([&] { only_parameter(distribution); }), testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace rung
