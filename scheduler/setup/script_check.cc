#include "scheduler/setup/script_check.h"

#include <set>

#include "base/dotted_names.h"
#include "base/text.h"
#include "script/command_words.h"
#include "script/output_metrics.h"

namespace rung {
namespace {

void check_word(const Field& word, const std::vector<Json>& probes, bool resuming,
                const Cadence& cadence, std::set<std::string>& used) {
  if (!word.json().is_string()) return;
  WordValues values;
  for (const char* name : {"config", "dir", "id", "json", "max_epochs", "repeat", "seed"})
    values.trial[name];
  if (cadence.in_steps()) values.trial["max_steps"] = values.trial["report_every"];
  if (resuming) values.trial["checkpoint"];
  std::optional<std::string> unknown;
  std::set<std::string> known;
  try {
    const std::string text = with_variables({word.text()})[0];
    // A parameter under one option of a choice is absent from the other configurations.
    for (const Json& config : probes) {
      values.config = config;
      expand_words({text}, values);
      const std::vector<std::string> names = parameters_in(text, config);
      const auto missing = std::ranges::find_if(
          names, [&](const std::string& name) { return find_dotted(config, name) == nullptr; });
      if (missing == names.end()) {
        used.insert(names.begin(), names.end());
        return;
      }
      unknown = *missing;
      const Json leaves = flattened(config);
      for (const auto& [name, value] : leaves.items()) known.insert(name);
    }
  } catch (const InputError& error) {
    word.fail(error.what());
  }
  word.fail(fmt::format("'{}' is not in the space; {} For a plain dollar sign write $$.", *unknown,
                        suggestion(*unknown, {known.begin(), known.end()})));
}

}  // namespace

std::vector<FieldError> check_script(const Field& section, const SweepSpec& spec) {
  const ScriptSpec& script = *spec.program.script();
  const std::vector<Json> probes = spec.space.probes();
  std::set<std::string> used;
  for (const std::string key : {"run", "resume"}) {
    const auto words = section.find(key);
    for (const Field& word : words ? words->elements() : std::vector<Field>())
      check_word(word, probes, key == "resume", spec.cadence, used);
  }
  try {
    const OutputMetrics compiled(script, {spec.objective().metric}, 0);
  } catch (const InputError& error) {
    section.at("metrics").fail(error.what());
  }

  std::vector<FieldError> warnings;
  const auto passes_all = [&](const char* name) {
    return script.mentions(std::string("trial.") + name);
  };
  if (script.wandb ||
      std::ranges::any_of(std::array{"flags", "switches", "overrides", "config", "json"},
                          passes_all))
    return warnings;
  for (const Parameter& parameter : spec.space.parameters()) {
    const bool passed = std::ranges::any_of(used, [&](const std::string& name) {
      return (parameter.name + '.').starts_with(name + '.') ||
             name.starts_with(parameter.name + '.');
    });
    if (passed) continue;
    warnings.emplace_back(
        parameter.pointer,
        fmt::format(
            "{0} varies, but the script is never given it; add ${{{0}}} or $trial.flags to `run`.",
            parameter.name));
  }
  return warnings;
}

}  // namespace rung
