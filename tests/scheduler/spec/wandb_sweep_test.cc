#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "scheduler/spec/sweep_document.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {
namespace {

using TextPairs = std::vector<std::pair<std::string, std::string>>;

SweepDocument wandb_file(const std::string& text, const std::vector<std::string>& overrides = {}) {
  return {YamlDocument::parse(text, "w.yaml"), "w.yaml", overrides};
}

Json flow_yaml(const std::string& text) {
  return YamlDocument::parse("it: " + text, "expected").json()["it"];
}

// The parameter is on line 5, and `more` begins on line 6.
std::string wandb_text(const std::string& parameter, const std::string& more = "",
                       const std::string& method = "random") {
  return fmt::format("program: t.py\nmethod: {}\nrun_cap: 4\nparameters:\n  x: {}\n{}", method,
                     parameter, more);
}

std::string hyperband_text(const std::string& settings) {
  return wandb_text("{value: 1}",
                    "metric: {name: loss}\nearly_terminate: {type: hyperband, " + settings + "}");
}

// It must also be a sweep that rung takes, and read back from its text.
Json translated(const std::string& text, const std::vector<std::string>& overrides = {}) {
  const SweepDocument document = wandb_file(text, overrides);
  SweepSpec::parse(document.root());
  EXPECT_EQ(to_text(wandb_file(document.text()).json()), to_text(document.json()));
  return document.json();
}

std::string wandb_error(const std::string& text, const std::vector<std::string>& overrides = {}) {
  try {
    const SweepDocument document = wandb_file(text, overrides);
    try {
      SweepSpec::parse(document.root());
    } catch (const FieldError& error) {
      return document.locate(error).what();
    }
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(WandbSweep, AWholeFileHasItsEquivalent) {
  EXPECT_EQ(translated(R"(
name: team/first try
program: train.py
method: bayes
run_cap: 20
metric: {name: metrics/mAP_0.5, goal: maximize, target: 0.9}
parameters:
  optimizer.lr: {min: !!float 1e-4, max: 0.1}
early_terminate: {type: hyperband, min_iter: 3})"),
            flow_yaml(R"({name: team-first try, metric: metrics/mAP_0.5, mode: max, rank_by: last,
  search: auto, trials: 20, space: {optimizer.lr: {uniform: [1e-4, 0.1]}},
  scheduler: {type: asha, min_epochs: 3, reduction_factor: 3, target: 0.9},
  script: {run: [python, train.py, $trial.flags], style: wandb}})"));
}

TEST(WandbSweep, RungsOwnFilesAreLeftAlone) {
  for (const std::string text : {"command: [python, t.py]  # Ours.\nparameters: {}\n",
                                 "method: grid\nprogram: t.py\nspace: {}\n", "[method, program]"}) {
    EXPECT_FALSE(wandb_file(text).is_translated());
    EXPECT_EQ(wandb_file(text).text(), text);
  }
}

TEST(WandbSweep, EveryDistributionHasItsEquivalent) {
  const auto between = [](double low, double high) {
    return "loguniform: " + to_text(Json::array({std::exp(low), std::exp(high)}));
  };
  const TextPairs forms = {
      {"{value: 3}", "3"},
      {"{value: null}", "null"},
      {"{distribution: constant, value: [1, 2]}", "[1, 2]"},
      {"{value: {int: [1, 2]}}", "{value: {int: [1, 2]}}"},
      {"{values: [[1, 2], {a: 1}, null, 1e-3]}", "{choice: [[1, 2], {value: {a: 1}}, null, 1e-3]}"},
      {"{values: [yes, &a Off, *a, 'no', 10_000, 1_a]}",
       "{choice: [true, false, false, 'no', 10000, 1_a]}"},
      {"{values: [a, b, c], probabilities: [0.25, 0, 0.75]}",
       "{choice: [a, c], probabilities: [0.25, 0.75]}"},
      {"{min: 1, max: 8}", "{int: [1, 8]}"},
      {"{min: 0, max: 0.5}", "{uniform: [0, 0.5]}"},
      {"{min: !!float 1, max: !!float 8}", "{uniform: [1.0, 8.0]}"},
      {"{distribution: int_uniform, min: 1e1, max: 1e3}", "{int: [10, 1000]}"},
      {"{distribution: uniform, min: 0, max: 1}", "{uniform: [0, 1]}"},
      {"{distribution: q_uniform, min: 0, max: 9}", "{uniform: [0, 9], round: 1}"},
      {"{distribution: log_uniform, min: -9, max: -2}", "{" + between(-9, -2) + "}"},
      {"{distribution: q_log_uniform, min: 2, max: 5, q: 8}", "{" + between(2, 5) + ", round: 8}"},
      {"{distribution: inv_log_uniform, min: 2, max: 5}", "{" + between(-5, -2) + "}"},
      {"{distribution: log_uniform_values, min: 1e-4, max: 1}", "{loguniform: [1e-4, 1]}"},
      {"{distribution: q_log_uniform_values, min: 1, max: 9, q: 0.5}",
       "{loguniform: [1, 9], round: 0.5}"},
      {"{distribution: inv_log_uniform_values, min: 0.1, max: 9}", "{loguniform: [0.1, 9]}"},
      {"{distribution: normal}", "{normal: [0.0, 1]}"},
      {"{distribution: q_normal, mu: 9, sigma: 2, q: 2}", "{normal: [9.0, 2], round: 2}"},
      {"{distribution: log_normal, mu: -3}", "{lognormal: [-3.0, 1]}"},
      {"{distribution: q_log_normal, sigma: 2}", "{lognormal: [0.0, 2], round: 1}"},
      {"{distribution: beta, a: 2}", "{betavariate: [2, 1]}"},
      {"{distribution: q_beta, b: 5, q: 0.1}", "{betavariate: [1, 5], round: 0.1}"},
      {"{parameters: {choices: {value: [1]}, in: {parameters: {n: {min: 1, max: 2}}}}}",
       "{choices: {value: [1]}, in: {n: {int: [1, 2]}}}"},
      {"{parameters: {value: {values: [1, 2]}, policy: {value: 1}}}",
       "{mapping_of: {value: {choice: [1, 2]}, policy: 1}}"},
  };
  for (const auto& [theirs, ours] : forms) {
    EXPECT_EQ(to_text(translated(wandb_text(theirs))["space"]["x"]), to_text(flow_yaml(ours)));
  }
}

TEST(WandbSweep, AGridStepsFromMinAndRepeatsNothing) {
  const TextPairs forms = {
      {"{distribution: q_uniform, min: 1, max: 10, q: 4}", "{int: [1, 10], step: 4}"},
      {"{distribution: q_uniform, min: 0, max: 1, q: 0.25}", "{uniform: [0, 1], step: 0.25}"},
      {"{distribution: q_uniform, min: 2, max: 3, q: 4}", "2"},
      {"{values: [a, b, a], probabilities: [0, 0.5, 0.5]}", "{choice: [a, b]}"}};
  for (const auto& [theirs, ours] : forms) {
    EXPECT_EQ(translated(wandb_text(theirs, "", "grid"))["space"]["x"], flow_yaml(ours));
  }
}

TEST(WandbSweep, BracketsBecomeRungs) {
  const std::vector<std::pair<std::string, std::vector<int>>> schedules = {
      {"min_iter: 3", {3, 9, 27, 81, 100}},
      {"min_iter: 10, eta: 2", {10, 20, 40, 80, 100}},
      {"min_iter: 30, eta: 1.5", {30, 45, 67, 100}},
      {"max_iter: 27, s: 2", {3, 9, 100}},
      {"max_iter: 50, s: 9", {1, 5, 16, 100}},
      {"max_iter: 27, s: 1, min_iter: 2", {9, 100}},
      {"min_iter: 2, max_iter: 20", {2, 6, 18, 100}}};
  for (const auto& [settings, rungs] : schedules) {
    const Json sweep = translated(hyperband_text(settings), {"scheduler.max_epochs=100"});
    EXPECT_EQ(SweepSpec::parse(Field(sweep)).policy->milestones(), rungs) << settings;
  }
  EXPECT_FALSE(
      translated(hyperband_text("max_iter: 27, s: 2"))["scheduler"].contains("max_epochs"));
}

TEST(WandbSweep, MacrosBecomeWords) {
  ASSERT_EQ(::setenv("RUNG_TEST_DATA", "/data/$a", 1), 0);
  const TextPairs commands = {
      {"['${env}', '${interpreter}', '${program}', '${args}']", "[python, t.py, $trial.flags]"},
      {"['${env}', A=1, python3, -m, t]", "[/usr/bin/env, A=1, python3, -m, t]"},
      {"[t, '${args_no_boolean_flags}', '${args_no_hyphens}']",
       "[t, $trial.switches, $trial.overrides]"},
      {"[t, '${args_json}', '${args_json_file}']", "[t, $trial.json, $trial.config]"},
      {"[t, '${args_no_equals}', '${args_append_hydra}', '${args_override_hydra}']",
       "[t, --x, '${x}', '+x=${x}', '++x=${x}']"},
      {"[t, 'in=${envvar:RUNG_TEST_DATA}/b', '${envvar:RUNG_UNSET}']",
       "[t, 'in=${env:RUNG_TEST_DATA}/b', RUNG_UNSET]"},
      {"[t, 'out=${now:%H}', $x, '${arg}', 3, 0.5, true]",
       "[t, 'out=$${now:%H}', $$x, '3', '0.5', 'True']"}};
  for (const auto& [theirs, ours] : commands) {
    EXPECT_EQ(translated(wandb_text("{value: 1}", "command: " + theirs))["script"]["run"],
              flow_yaml(ours));
  }
}

TEST(WandbSweep, WhatHasNoEquivalentIsNamedAtItsLine) {
  const TextPairs warnings = {
      {wandb_text("{value: 1}", "project: p\nentity: e"), ":6: project, entity have no effect"},
      {wandb_text("{value: 1}", "job: j"), ":6: job has no effect"},
      {wandb_text("{value: 1}", "early_terminat: {}"), "did you mean 'early_terminate'?"},
      {wandb_text("{value: 1}", "metric: {name: a}", "bayes"), ":2: bayes runs as `search: auto`"},
      {wandb_text("{value: 1}", "metric: {name: a, impute: best}"), ":6: impute has no effect"},
      {wandb_text("{value: 1}", "metric: {name: a, target: 1}"), "W&B lets them finish"},
      {wandb_text("{value: 1}", "command: [t, '${arg}']"), ":6: there is no macro 'arg'"},
      {wandb_text("{value: 1}"), "w.yaml: there is no metric"},
      {wandb_text("{distribution: normal, min: 0}"), ":5: min has no effect on x"},
      {wandb_text("{distribution: log_uniform, min: 1e-4, max: 0.1}"), "from 1.0001 to 1.10517"},
      {wandb_text("{distribution: q_uniform, min: 0, max: 4}", "", "grid"), "includes the max"},
      {hyperband_text("min_iter: 1, strict: false"), ":7: strict: false has no equivalent"},
      {hyperband_text("min_iter: 1, eta: 1.5"), ":7: rung keeps the best 1 in 2"},
      {hyperband_text("min_iter: 1, s: 2"), ":7: s has no effect"},
      {"program: t.py\nmethod: random\nparameters: {}", "rung runs 32 trials"}};
  for (const auto& [text, warning] : warnings) {
    EXPECT_THAT(wandb_file(text).warnings(), testing::Contains(testing::HasSubstr(warning)));
  }
}

TEST(WandbSweep, ErrorsNameTheLineThatWasWritten) {
  const TextPairs errors = {
      {wandb_text("10"), "w.yaml:5: x is 10; it must be a mapping, such as {value: ...}."},
      {wandb_text("{}"), "w.yaml:5: x has no values"},
      {wandb_text("{min: 1}"), "w.yaml:5: x has no 'max'"},
      {wandb_text("{min: 2, max: 1}"), "w.yaml:5: min is 2; it must be at most max"},
      {wandb_text("{lr: {value: 1}}"), "w.yaml:5: to nest lr in x"},
      {wandb_text("{distribution: loguniform}"), "did you mean 'log_uniform'?"},
      {wandb_text("{distribution: log_uniform, min: 1, max: 1024}"), "write log_uniform_values"},
      {wandb_text("{distribution: log_uniform_values, min: -4, max: 1}"), "not exponents"},
      {wandb_text("{values: [a, b], probabilities: [0.2, 0.2]}"), "w.yaml:5: the probabilities"},
      {wandb_text("{min: 0.0, max: 1.0}", "", "grid"), "w.yaml:5: a grid cannot list"},
      {wandb_text("{value: 1}", "", "custom"), "w.yaml:2: method: custom has no equivalent"},
      {wandb_text("{value: 1}", "", "bayes"), "w.yaml:2: bayes needs a metric"},
      {wandb_text("{value: 1}", "metric: {name: a, goal: maximise}"), "did you mean 'maximize'?"},
      {wandb_text("{value: 1}", "command: python t.py"), "w.yaml:6: command is"},
      {hyperband_text("max_iter: 9"), "w.yaml:7: hyperband needs its brackets"},
      {"method: grid\nparameters: {}", "w.yaml:1: the file has no 'program'"}};
  for (const auto& [text, error] : errors)
    EXPECT_THAT(wandb_error(text), testing::HasSubstr(error));
}

TEST(WandbSweep, OverridesChangeTheEquivalent) {
  const std::string open = "program: t.py\nmethod: random\nparameters:\n  a.b: {min: 1, max: 4}";
  const std::vector<std::string> settled = {"trials=5", "metric=acc", "mode=max", "space.a.b=2"};
  const Json sweep = translated(open, settled);
  EXPECT_EQ(sweep["trials"], 5);
  EXPECT_EQ(sweep["space"], flow_yaml("{a.b: 2}"));
  EXPECT_THAT(wandb_file(open, settled).warnings(), testing::IsEmpty());

  const TextPairs errors = {{"trials=0", "--set trials=0: trials is 0"},
                            {"metric=acc", "--set metric=acc: say which way"},
                            {"run_cap=3", "there, run_cap is trials."},
                            {"scheduler={rungs: [4, 4]}", "rungs[1] is 4; it must be 5 or more"},
                            {"scheduler={rungs: [4], min_epochs: 2}", "both rungs and min_epochs"}};
  for (const auto& [assignment, error] : errors) {
    EXPECT_THAT(wandb_error(open, {assignment}), testing::HasSubstr(error));
  }
  EXPECT_THAT(wandb_error(wandb_text("{distribution: beta, a: 1e-9}"), {"space.y=1"}),
              testing::StartsWith("w.yaml:5: "));
}

}  // namespace
}  // namespace rung
