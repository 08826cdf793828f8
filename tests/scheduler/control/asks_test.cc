#include <gtest/gtest.h>

#include <cmath>

#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

using Ask = std::function<Json(const std::string& name, const char* distribution)>;

// Runs each trial for one epoch, and returns their configurations.
std::vector<Json> search_by(const std::string& searcher, int trials,
                            const std::function<double(const Ask&)>& objective) {
  MemorySweep sweep(fmt::format(
      "{{search: {}, trials: {}, scheduler: {{type: none, max_epochs: 1}}}}", searcher, trials));
  std::vector<Json> configs;
  while (!sweep.controller->is_over()) {
    const AttemptId attempt = sweep.controller->launch("slot", 0).attempt;
    const double loss = objective([&](const std::string& name, const char* distribution) {
      return sweep.controller->on_ask(attempt, name, Json::parse(distribution)).value;
    });
    sweep.controller->on_report(MemorySweep::report({attempt, 1}, loss), 0);
    sweep.controller->on_end({attempt}, 0);
    sweep.controller->commit(0);
    configs.push_back(sweep.catalog.config(attempt.trial));
    if (attempt.trial % 10 == 9) sweep.restart();
  }
  return configs;
}

TEST(Asks, TheSearcherTunesWhatOnlySomeTrialsHave) {
  double least = 1;
  const auto configs = search_by("auto", 50, [&](const Ask& ask) {
    if (ask("kind", R"({"choice": ["a", "b"]})") == "a")
      return 1 + ask("x", R"({"uniform": [0, 1]})").get<double>();
    const double y = ask("y", R"({"uniform": [0, 1]})"), z = ask("z", R"({"uniform": [0, 1]})");
    const double loss = std::hypot(y - 0.3, z - 0.8);
    least = std::min(least, loss);
    return loss;
  });
  EXPECT_LT(least, 0.02);  // Random search would get to about 0.1.
  for (const Json& config : configs) EXPECT_EQ(config.size(), config["kind"] == "a" ? 2 : 3);
}

TEST(Asks, ARangeMayDependOnAnEarlierValue) {
  for (const char* searcher : {"auto", "tpe", "random"}) {
    const auto configs = search_by(searcher, 40, [&](const Ask& ask) {
      const int most = ask("most", R"({"int": [1, 1000]})");
      const int part = ask("part", fmt::format(R"({{"int": [0, {}]}})", most).c_str());
      return -part;
    });
    for (const Json& config : configs) EXPECT_LE(config["part"], config["most"]) << searcher;
  }
}

TEST(GrowingSpace, LearnsWhichValuesLeadToAParameter) {
  GrowingSpace growing(Space::parse(Field(Json::object())));
  for (int key = 0; key < 8; ++key) {
    const int depth = 1 + key % 4;
    GrowingSpace::Example example{{{"depth", depth}}, {{"depth", {{"int", {1, 4}}}}}};
    if (depth > 2) {
      example.config["third"] = key / 8.0;
      example.distributions["third"] = {{"uniform", {0, 1}}};
    }
    EXPECT_EQ(growing.learn(key, example, /*is_whole=*/true), key == 0 || key == 2) << key;
  }
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Point point = growing.space().draw(seed);
    EXPECT_EQ(point[1].has_value(), point[0] > 2);
  }
}

TEST(Asks, WhatIsNoRangeIsRefusedAndLeavesNoTrace) {
  MemorySweep sweep("trials: 1");
  const AttemptId attempt = sweep.controller->launch("slot", 0).attempt;
  for (const char* text : {"3", "{}", R"({"uniform": [2, 1]})", R"({"choice": [{"a": 1}]})"})
    EXPECT_NE(sweep.controller->on_ask(attempt, "x", Json::parse(text)).refusal, "") << text;
  EXPECT_EQ(sweep.catalog.config(0), Json::object());
}

}  // namespace
}  // namespace rung
