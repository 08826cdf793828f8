#include "scheduler/search/searcher.h"

#include <gmock/gmock.h>

#include <set>

#include "tests/scheduler/search/spaces.h"

namespace rung {
namespace {

TEST(RandomSearch, ATrialIsTheSameWhateverRanBeforeIt) {
  const Space space = space_of(kOptimizerSpace);
  const auto one_slot = make_searcher(space, {.seed = 7});
  const std::vector<Json> many_slots = first_configs(space, 20, {.seed = 7});
  for (int trial = 0; trial < 20; ++trial) {
    EXPECT_EQ(one_slot->suggest(trial), many_slots[trial]);
    one_slot->on_start(trial, many_slots[trial]);
    one_slot->on_result(trial, 1, trial);
  }
  EXPECT_EQ(make_searcher(space, {.seed = 7})->suggest(19), many_slots[19]);
  EXPECT_NE(make_searcher(space, {.seed = 8})->suggest(19), many_slots[19]);
}

TEST(RandomSearch, ADrawDoesNotDependOnOtherParameters) {
  const Json alone = first_configs(space_of("{lr: {uniform: [0, 1]}}"), 1)[0];
  const Json second =
      first_configs(space_of("{decay: {uniform: [0, 1]}, lr: {uniform: [0, 1]}}"), 1)[0];
  EXPECT_EQ(second["lr"], alone["lr"]);
  EXPECT_NE(second["decay"], alone["lr"]);
}

// A sweep that is extended by a later version must draw what it would have drawn.
TEST(RandomSearch, DrawsNeverChange) {
  const Space space = space_of("{n: {int: [0, 999999]}, c: {choice: [a, b, c, d, e]}}");
  EXPECT_EQ(to_text(Json(first_configs(space, 2, {.seed = 1}))),
            R"([{"n":400424,"c":"a"},{"n":107929,"c":"d"}])");
}

TEST(RandomSearch, StartWithComesFirstAndDrawsWhatItLeavesOut) {
  const Space space = space_of(kOptimizerSpace);
  const Json list =
      yaml("[{optimizer: {type: adam, lr: 3e-4}, depth: 2}, {optimizer: {type: sgd}}]");
  const std::vector<Json> plain = first_configs(space, 3);
  for (const SearchKind kind : {SearchKind::kRandom, SearchKind::kTpe}) {
    const std::vector<Json> configs =
        first_configs(space, 3, {.kind = kind, .start_with = space.parse_start_with(Field(list))});
    EXPECT_EQ(configs[0], yaml("{optimizer: {type: adam, lr: 3e-4}, depth: 2, batch: 64}"));
    EXPECT_TRUE(configs[1]["optimizer"].contains("momentum"));
    EXPECT_EQ(configs[1]["depth"], plain[1]["depth"]);
    EXPECT_EQ(configs[2], plain[2]);
  }
}

TEST(RandomSearch, RepeatsAGridAfterStartWithAndDrawsTheRest) {
  const Space space =
      space_of("{a: {choice: [x, y]}, lr: {uniform: [0, 1]}, b: {n: {int: [1, 2]}}}");
  const Json names = yaml("[b.n, a]");
  const SearchOptions options{.start_with = {yaml("{a: y, b.n: 2}")},
                              .grid = parse_grid(Field(names), space)};
  const std::vector<Json> configs = first_configs(space, 7, options);
  const std::vector<Json> plain = first_configs(space, 7);
  Json walked = Json::array();
  for (std::size_t trial = 0; trial < configs.size(); ++trial) {
    walked.push_back(Json::array({configs[trial]["a"], configs[trial]["b"]["n"]}));
    EXPECT_EQ(configs[trial]["lr"], plain[trial]["lr"]);
  }
  EXPECT_EQ(walked, yaml("[[y, 2], [x, 1], [y, 1], [x, 2], [y, 2], [x, 1], [y, 1]]"));
}

TEST(GridSearch, ListsTheProductAfterStartWith) {
  const Space space = space_of("{a: {choice: [x, y]}, b: {int: [1, 2]}}");
  const SearchOptions options{.kind = SearchKind::kGrid, .start_with = {yaml("{a: y, b: 1}")}};
  EXPECT_EQ(space.grid_size(), 4);
  EXPECT_EQ(Json(first_configs(space, 6, options)),
            yaml("[{a: y, b: 1}, {a: x, b: 1}, {a: x, b: 2}, {a: y, b: 1}, {a: y, b: 2},"
                 " {a: x, b: 1}]"));
}

TEST(GridSearch, VisitsEachConditionalConfigurationOnce) {
  const Space space = space_of(R"({drop: {uniform: [0, 0.5], step: 0.25}, net: {choice: [
      linear, {type: mlp, depth: {int: [1, 3]}, act: {choice: [relu, gelu]}}]}})");
  ASSERT_EQ(space.grid_size(), 3 * (1 + 3 * 2));
  std::set<std::string> distinct;
  for (const Json& config : first_configs(space, 21, {.kind = SearchKind::kGrid})) {
    distinct.insert(to_text(config));
  }
  EXPECT_EQ(distinct.size(), 21);
}

TEST(GridSearch, RefusesWhatItCannotList) {
  EXPECT_THAT(field_error_of([] { space_of("{a: {b: {uniform: [0, 1]}}}").grid_size(); }),
              testing::StartsWith("/a/b: a grid cannot list every value of a.b"));
  EXPECT_THAT(
      field_error_of([] { space_of("{a: {int: [1, 1e8]}, b: {int: [1, 1e15]}}").grid_size(); }),
      testing::HasSubstr("over a billion"));
}

}  // namespace
}  // namespace rung
