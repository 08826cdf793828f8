#include <gmock/gmock.h>

#include <set>

#include "scheduler/search/mutation.h"
#include "tests/scheduler/search/spaces.h"

namespace rung {
namespace {

using testing::HasSubstr;

Space ruled(const std::string& space, const std::string& rules, bool for_grid = false) {
  return space_of(space).with_rules(Field(yaml(rules)), for_grid);
}

constexpr const char* kHeads = "{hidden: {int: [1, 12]}, heads: {int: [0, 4]}}";
constexpr const char* kDivides =
    "{derived: {each: hidden // heads}, require: [heads > 0, hidden % heads == 0]}";

TEST(Rules, NoSearcherSuggestsWhatIsForbidden) {
  const Space space = ruled(kHeads, kDivides);
  for (const SearchKind kind :
       {SearchKind::kRandom, SearchKind::kGrid, SearchKind::kTpe, SearchKind::kAuto}) {
    for (const Json& config : first_configs(space, 25, {.kind = kind})) {
      EXPECT_EQ(config["each"].get<int>() * config["heads"].get<int>(), config["hidden"]);
      EXPECT_EQ(space.config(space.locate(Field(config))), config);
    }
  }
  EXPECT_EQ(space.grid_size(), 12 + 6 + 4 + 3);
}

TEST(Rules, LeaveTheAllowedDrawsAsTheyWere) {
  const auto plain = first_configs(space_of(kHeads), 40);
  const auto limited = first_configs(ruled(kHeads, "{require: hidden > 6}"), 40);
  for (int i = 0; i < 40; ++i) EXPECT_EQ(plain[i] == limited[i], plain[i]["hidden"] > 6);
}

TEST(Rules, SkipWhatAnOptionLacks) {
  const Space space = ruled(kOptimizerSpace, R"({require: [optimizer.momentum < 0.5],
      derived: {optimizer.damping: 1 - optimizer.momentum, sizes: {total: depth * batch}}})");
  std::set<std::string> types;
  for (const Json& config : first_configs(space, 30)) {
    const Json& optimizer = config["optimizer"];
    types.insert(optimizer["type"].get<std::string>());
    EXPECT_EQ(optimizer.contains("damping"), optimizer["type"] == "sgd");
    EXPECT_GT(optimizer.value("damping", 1.0), 0.5);
    EXPECT_EQ(config["sizes"]["total"], config["depth"].get<int>() * 64);
    EXPECT_EQ(space.config(space.locate(Field(config))), config);
  }
  EXPECT_EQ(types.size(), 2);
}

TEST(Rules, AreRefusedWithThePlaceAndTheCause) {
  const auto error = [](const std::string& rules, const char* space = kHeads) {
    return field_error_of([&] { ruled(space, rules); });
  };
  EXPECT_THAT(error("{require: [hiden > 1]}"), HasSubstr("/require/0: 'hiden' is neither"));
  EXPECT_THAT(error("{derived: {a: b + 1, b: 2}}"), HasSubstr("nor derived above"));
  EXPECT_THAT(error("{derived: {heads: 2}}"), HasSubstr("already defined"));
  EXPECT_THAT(error("{derived: {each: hidden / heads}}"), HasSubstr("where heads is 0 and"));
  const std::string in = std::string(20, '['), out = std::string(20, ']');
  EXPECT_THAT(error(fmt::format("{{derived: {{a: '{0}1{1}', b: '{0}a{1}'}}}}", in, out)),
              HasSubstr("nested over 32 deep"));
  EXPECT_THAT(error("{require: [hidden + heads]}"), HasSubstr("neither true nor false"));
  EXPECT_THAT(error("{require: [x > 0, x < 1e-5]}", "{x: {uniform: [0, 1]}}"),
              HasSubstr("'x < 1e-5' rules out the most"));
  EXPECT_THAT(field_error_of([] {
                ruled(kHeads, kDivides).parse_start_with(Field(yaml("[{hidden: 5, heads: 2}]")));
              }),
              HasSubstr("`require` forbids this configuration"));
}

TEST(OlderConfigurations, AreExactOnlyIfNothingDiffers) {
  const Space space = space_of("{lr: {loguniform: [0.01, 1]}, act: {choice: [relu, gelu]}, n: 3}");
  const auto seen = [&](const std::string& text) {
    const Point point = space.approximate(yaml(text));
    return std::pair(point, space.is_exactly(point, yaml(text)));
  };
  EXPECT_EQ(seen("{n: 3, act: gelu, lr: 0.5}"), std::pair(Point{0.5, 1}, true));
  EXPECT_EQ(seen("{lr: 0.5, act: gelu, n: 4}"), std::pair(Point{0.5, 1}, false));
  EXPECT_EQ(seen("{lr: 0.5, act: gelu, n: 3, gone: 1}"), std::pair(Point{0.5, 1}, false));
  EXPECT_EQ(seen("{lr: 0.5, n: 3}"), std::pair(Point{0.5, std::nullopt}, false));
  EXPECT_EQ(seen("{lr: 7, act: tanh, n: 3}"), std::pair(Point{1, std::nullopt}, false));
}

TEST(Mutation, ChangesOnlyWhatItNamesAndStaysInTheSpace) {
  const Space space = ruled(kOptimizerSpace, "{require: depth != 3, derived: {twice: 2 * depth}}");
  const Mutation mutation{{"optimizer.lr", "depth"}, 0.25, {0.8, 1.2}};
  for (const Json& parent : first_configs(space, 50)) {
    const Json child = mutation.apply(space, parent, 7);
    EXPECT_NE(child, parent);
    EXPECT_TRUE(space.is_exactly(space.approximate(child), child)) << child;
    EXPECT_EQ(child["twice"], 2 * child["depth"].get<int>());
    EXPECT_EQ(child["optimizer"]["type"], parent["optimizer"]["type"]);
    EXPECT_EQ(child["optimizer"].value("momentum", 0.0),
              parent["optimizer"].value("momentum", 0.0));
  }
}

}  // namespace
}  // namespace rung
