#include "scheduler/spec/sweep_spec.h"

#include <gmock/gmock.h>

#include "base/yaml/document.h"

namespace rung {
namespace {

SweepSpec spec_of(const std::string& yaml) {
  const YamlDocument document = YamlDocument::parse(yaml, "s.yaml");
  try {
    return SweepSpec::parse(document.root());
  } catch (const FieldError& error) {
    throw document.locate(error);
  }
}

TEST(SweepSpec, TrialsDefaultToWhatTheSpaceCallsFor) {
  EXPECT_EQ(spec_of("{}").trials, 1);
  EXPECT_EQ(spec_of("{space: {a: {uniform: [0, 1]}}}").trials, 32);
  EXPECT_EQ(spec_of("{search: grid, space: {a: {choice: [1, 2]}, b: {choice: [1, 2, 3]}}}").trials,
            6);
  EXPECT_EQ(spec_of("{trials: 9, search: grid, space: {a: {choice: [1, 2]}}}").trials, 2);
}

TEST(SweepSpec, ValLossIsAlwaysTracked) {
  EXPECT_THAT(
      spec_of("{metric: f1, mode: max, checkpoints: {track: {auc: max}}}").criteria.indexed(),
      testing::ElementsAre(SweepObjective{"f1", Mode::kMax}, SweepObjective{"auc", Mode::kMax},
                           SweepObjective{"val_loss"}));
}

TEST(SweepSpec, ReadsDurations) {
  for (const auto& [text, seconds] :
       {std::pair("90", 90.), {"1.5s", 1.5}, {"1h 30m", 5400}, {"2d", 172800}}) {
    EXPECT_EQ(spec_of(fmt::format("limits: {{time: {}}}", text)).limits.time, seconds);
  }
}

TEST(SweepSpec, ErrorsNameTheLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> table = {
      {"seed: 1\ntrails: 3", "s.yaml:2: unknown key 'trails' in the file; did you mean 'trials'?"},
      {"scheduler:\n  reduction_factor: 1", "s.yaml:2: reduction_factor is 1, which would promote"},
      {"scheduler:\n  min_epochs: 10", "s.yaml:2: min_epochs is 10; it must be at most max_epochs"},
      {"{grid: a, space: {a: {int: [1, 2]}}}", "`grid` needs `search: random` and `trials`"},
      {"{grid: a, trials: 2, search: auto, space: {a: {int: [1, 2]}}}", "`grid` needs"},
      {"{grid: a, trials: 2, require: a > 1, space: {a: {int: [1, 2]}}}", "`grid` needs"},
      {"{grid: [a, a], trials: 2, space: {a: {int: [1, 2]}}}", "in `grid` only once"},
      {"{grid: b, trials: 2, space: {a: {int: [1, 2]}}}", "must be the name of a choice"},
      {"{grid: a, trials: 2, space: {a: {uniform: [1, 2]}}}", "a range with a step"},
      {"{grid: a.b, trials: 2, space: {a: {choice: [0, {b: {int: [1, 2]}}]}}}", "every trial has"},
      {"metric: accuracy", "s.yaml:1: say which way accuracy is better"},
      {"trials: 2.5", "trials is 2.5; it must be a whole number."},
      {"trials: '3'", "it must be a whole number, without quotes."},
      {"limits: {time: 1h30}", "it must be a duration"},
      {"limits: {time: soon}", "it must be a duration"},
      {"resources: {gpus: 1.5}", "a whole number, or a fraction"},
      {"name: ../up", "without '/'"},
      {"command: python a.py | tee b", "no shell runs the command"},
      {"space: {lr: 1}\ncommand: [train, $lr]", "s.yaml:2: one process runs many trials"},
      {"space: {lr: 1}\ntrainer:\n  a: $rl", "s.yaml:3:"},
  };
  for (const auto& [yaml, message] : table) {
    EXPECT_THAT([&] { spec_of(yaml); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(message)));
  }
}

}  // namespace
}  // namespace rung
