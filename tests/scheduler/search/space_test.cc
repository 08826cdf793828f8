#include "scheduler/search/space.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>

#include "tests/scheduler/search/spaces.h"

namespace rung {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<double> draws_of(const std::string& distribution, int count = 2000) {
  std::vector<double> values;
  for (const Json& config : first_configs(space_of("{x: " + distribution + "}"), count)) {
    values.push_back(config["x"]);
  }
  return values;
}

std::set<double> values_of(const std::string& distribution) {
  const std::vector<double> values = draws_of(distribution, 300);
  return {values.begin(), values.end()};
}

TEST(Space, ValuesKeepTheTypesTheyWereWrittenWith) {
  const Space space = space_of(R"({a: 1e-3, b: 1E-3, c: .001, d: 64, e: "1e-3", f: no,
      g: {choice: [64]}, h: {choice: [1e-3]}, i: {int: [3, 3]}, j: {uniform: [2, 2]}})");
  EXPECT_EQ(to_text(first_configs(space, 1)[0]),
            R"({"a":0.001,"b":0.001,"c":0.001,"d":64,"e":"1e-3","f":"no",)"
            R"("g":64,"h":0.001,"i":3,"j":2.0})");
}

TEST(Space, MappingsNestListsAreConstantsAndValueEscapes) {
  const Space space = space_of(R"({model: {init: xavier, norm: {choice: [batch]}}, sizes: [1, 2],
                                   raw: {value: {uniform: [0, 1]}}, int: 3})");
  EXPECT_EQ(first_configs(space, 1)[0], yaml(R"({model: {init: xavier, norm: batch}, sizes: [1, 2],
                                                 raw: {uniform: [0, 1]}, int: 3})"));
}

TEST(Space, AnEmptySpaceHasOneEmptyConfiguration) {
  const Space space;
  EXPECT_TRUE(space.empty());
  EXPECT_EQ(space.grid_size(), 1);
  EXPECT_THAT(space.probes(), ElementsAre(Json::object()));
}

TEST(Space, DrawsFollowTheirDistributions) {
  const std::vector<std::tuple<std::string, double, double>> shares_below = {
      {"{uniform: [-1, 3]}", 0, 0.25},
      {"{loguniform: [1e-4, 1]}", 1e-3, 0.25},
      {"{uniform: [1e-4, 1], log: true}", 1e-1, 0.75},
      {"{int: [1, 4]}", 1.5, 0.25},
      {"{int: [1, 4]}", 3.5, 0.75},
      {"{int: [1, 63], log: true}", 7.5, 0.5},
      {"{normal: [10, 2]}", 12, 0.8413},
      {"{normal: [0, 1], within: [0, 9]}", 1, 0.6827},
      {"{normal: [0, 1], within: [-5, 5], step: 1}", 0.5, 0.6915},
      {"{choice: [0, {uniform: [1, 2]}]}", 1.5, 0.75},
  };
  for (const auto& [distribution, bound, share] : shares_below) {
    const std::vector<double> values = draws_of(distribution);
    const auto below = std::ranges::count_if(values, [&](double value) { return value < bound; });
    EXPECT_NEAR(below / 2000.0, share, 0.035) << distribution;
  }
}

TEST(Space, StepsCountFromTheLowEndAndGiveRoundNumbers) {
  EXPECT_THAT(values_of("{int: [16, 70], step: 16}"), ElementsAre(16, 32, 48, 64));
  EXPECT_THAT(values_of("{int: [-1, 1]}"), ElementsAre(-1, 0, 1));
  EXPECT_THAT(values_of("{int: [8, 32], step: 8, log: true}"), ElementsAre(8, 16, 24, 32));
  EXPECT_THAT(values_of("{uniform: [0, 0.3], step: 0.1}"), ElementsAre(0, 0.1, 0.2, 0.3));
  EXPECT_THAT(values_of("{uniform: [-0.3, 0], step: 0.1}"), ElementsAre(-0.3, -0.2, -0.1, 0));
  EXPECT_THAT(values_of("{loguniform: [1e-9, 3e-9], step: 1e-9}"), ElementsAre(1e-9, 2e-9, 3e-9));
}

TEST(Space, PositionsAndValuesAreInverses) {
  const Space space = space_of(R"({a: {uniform: [-2, 5]}, b: {loguniform: [1e-8, 10]},
      c: {int: [1, 1000], log: true}, d: {uniform: [0, 1], step: 0.05}, e: {normal: [3, 0.1]}})");
  ASSERT_GT(space.parameters().size(), 3);
  for (const Parameter& parameter : space.parameters()) {
    for (int percent = 0; percent <= 100; ++percent) {
      const double value = parameter.at(percent / 100.0);
      EXPECT_TRUE(parameter.low <= value && value <= parameter.high) << parameter.name;
      EXPECT_NEAR(parameter.position(value), percent / 100.0, parameter.width(value) / 2 + 1e-9)
          << parameter.name;
    }
  }
}

TEST(Space, ConditionalParametersExistOnlyUnderTheirOption) {
  const Space space = space_of(kOptimizerSpace);
  std::set<std::string> types;
  for (const Json& config : first_configs(space, 100)) {
    const Json& optimizer = config["optimizer"];
    types.insert(optimizer["type"]);
    EXPECT_EQ(optimizer.contains("momentum"), optimizer["type"] == "sgd");
    EXPECT_EQ(optimizer["lr"] >= 0.01, optimizer["type"] == "sgd");
    EXPECT_EQ(space.config(space.locate(Field(config))), config);
  }
  EXPECT_THAT(types, ElementsAre("adam", "sgd"));
}

TEST(Space, AnOptionIsNotMistakenForPartOfALargerOne) {
  const Space space = space_of("{x: {choice: [{a: 1, b: 2}, {a: 1}]}}");
  const Json config = yaml("{x: {a: 1}}");
  EXPECT_EQ(space.config(space.locate(Field(config))), config);
}

TEST(Space, ProbesCoverEachChoiceAndBothEndsOfEachRange) {
  std::map<std::string, std::set<std::string>> seen;
  for (const Json& probe : space_of(kOptimizerSpace).probes()) {
    seen[probe["optimizer"]["type"]].insert(to_text(probe["optimizer"]["lr"]));
    seen["depth"].insert(to_text(probe["depth"]));
  }
  EXPECT_THAT(seen["sgd"], ElementsAre("0.01", "1.0"));
  EXPECT_THAT(seen["adam"], ElementsAre("0.01", "1e-05"));
  EXPECT_THAT(seen["depth"], ElementsAre("1", "4"));
}

TEST(Space, MistakesAreNamedWithTheirPlaceAndFix) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{uniform: [1, 0]}", "/x/uniform: the range [1, 0] is reversed; write [0, 1]"},
      {"{loguniform: [0, 1]}", "/x/loguniform: a logarithmic range cannot start at 0"},
      {"{int: [0, 8], log: true}", "/x/int: a logarithmic range cannot start at 0"},
      {"{int: [1, 2.5]}", "/x/int/1: int[1] is 2.5; it must be a whole number"},
      {"{int: [1, 9223372036854775807]}", "it must be at most"},
      {"{uniform: [0, 1, 2]}", "the two ends of a range"},
      {"{uniform: [0, '1']}", "it must be a number"},
      {"{uniform: [0, 1], step: 0}", "/x/step: step is 0; it must be above 0"},
      {"{uniform: [0, 1], step: 2}", "at most 1, the length of the range"},
      {"{uniform: [0, 1], step: 1e-200}", "larger, or left out"},
      {"{uniform: [0, 1], stpe: 0.1}", "did you mean 'step'?"},
      {"{uniform: [0, 1], choice: [1]}", "unknown key 'choice'"},
      {"{normal: [0, 0]}", "standard deviation"},
      {"{normal: [0, 1], step: 1}", "add within"},
      {"{normal: [0, 1], within: [50, 60]}", "nearer the mean"},
      {"{choice: []}", "one value or more"},
      {"{choice: 3}", "a list"},
      {"{log_uniform: [1, 2]}", "/x/log_uniform: unknown distribution 'log_uniform'"},
      {"{choices: [1, 2]}", "did you mean 'choice'?"},
      {"{values: [1, 2]}", "did you mean 'choice'?"},
      {"{randint: [1, 2]}", "did you mean 'int'?"},
      {"{choice: [{lr: {unifrom: [1, 2]}}]}", "/x/choice/0/lr/unifrom: "},
  };
  for (const auto& [distribution, message] : cases) {
    EXPECT_THAT(field_error_of([&] { space_of("{x: " + distribution + "}"); }), HasSubstr(message));
  }
}

TEST(Space, StartWithRefusesWhatTheSpaceCannotGive) {
  const Space space = space_of(kOptimizerSpace);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[{dpeth: 2}]", "/0/dpeth: 'dpeth' is not in the space; did you mean 'depth'?"},
      {"[{}, {depth: 5}]", "/1/depth: depth is 5; it must be from 1 to 4"},
      {"[{batch: 32}]", "it must be 64"},
      {"[{optimizer: {type: lion}}]", "one of the space's choices"},
      {"[{optimizer: {type: adam, lr: 0.5}}]", "/0/optimizer/lr: lr is 0.5"},
      {"[{optimizer: {type: adam, momentum: 0.5}}]", "'momentum' is not in the space"},
      {"{depth: 2}", "a list"},
  };
  for (const auto& [list, message] : cases) {
    EXPECT_THAT(field_error_of([&] { space.parse_start_with(Field(yaml(list))); }),
                HasSubstr(message));
  }
}

}  // namespace
}  // namespace rung
