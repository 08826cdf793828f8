#include "scheduler/spec/wandb/command.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.h"
#include "script/command_words.h"

namespace rung {
namespace {

using WandbMacro = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kEnvProgram = "/usr/bin/env";
constexpr std::string_view kEnvvarOpening = "${envvar:";

constexpr auto kOneWordMacros = std::to_array<WandbMacro>({
    {"env", kEnvProgram},
    {"interpreter", "python"},
    {"args", "$trial.flags"},
    {"args_no_boolean_flags", "$trial.switches"},
    {"args_no_hyphens", "$trial.overrides"},
    {"args_json", "$trial.json"},
    {"args_json_file", "$trial.config"},
});

// These are spelt out for each parameter, with this before its name.
constexpr auto kPerParameterMacros = std::to_array<WandbMacro>({
    {"args_no_equals", "--"},
    {"args_append_hydra", "+"},
    {"args_override_hydra", "++"},
});

// W&B's agent applies Python's str to whatever YAML made of the word.
std::string wandb_word_text(const Field& word) {
  const Json& value = word.json();
  if (value.is_structured()) word.expected("one word, so put it in quotes");
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_null()) return "None";
  return plain_text(value);
}

// A variable may be a secret, so only its name is stored, and each trial looks it up.
std::string with_environment_names(const Field& word, WandbTranslation& out) {
  const std::string text = wandb_word_text(word);
  std::string ours;
  std::size_t done = 0;
  for (std::size_t start = 0; (start = text.find(kEnvvarOpening, done)) != std::string::npos;) {
    const std::size_t first = start + kEnvvarOpening.size(), end = text.find('}', first);
    if (end == std::string::npos) break;
    const std::string name = text.substr(first, end - first);
    const bool is_set = std::getenv(name.c_str()) != nullptr;
    if (!is_set)
      out.warn(word, fmt::format("{} is not set, so as in W&B its name stands for it.", name));
    ours += with_literal_dollars(text.substr(done, start - done));
    ours += is_set ? fmt::format("${{env:{}}}", name) : with_literal_dollars(name);
    done = end + 1;
  }
  return ours + with_literal_dollars(text.substr(done));
}

std::vector<std::string> expand_wandb_macro(const Field& file, const Field& word,
                                            std::string_view macro, WandbTranslation& out) {
  if (macro == "program") return {with_literal_dollars(file.at("program").text())};
  std::vector<std::string_view> known = {"program"};
  for (const auto& [name, ours] : kOneWordMacros) {
    if (name == macro) return {std::string(ours)};
    known.push_back(name);
  }
  for (const auto& [name, prefix] : kPerParameterMacros) {
    known.push_back(name);
    if (name != macro) continue;
    std::vector<std::string> words;
    for (const Field& parameter : file.at("parameters").members()) {
      const std::string key = std::string(prefix) + with_literal_dollars(parameter.name());
      const std::string value = "${" + parameter.name() + '}';
      if (prefix == "--") words.push_back(key);
      words.push_back(prefix == "--" ? value : fmt::format("{}={}", key, value));
    }
    return words;
  }
  out.warn(word, fmt::format("there is no macro '{}', so as in W&B the word is left out; {}", macro,
                             suggestion(macro, known)));
  return {};
}

}  // namespace

std::vector<std::string> translate_wandb_command(const Field& file, WandbTranslation& out) {
  static const Json usual = {"${interpreter}", "${program}", "${args}"};
  std::optional<Field> command = file.find("command");
  if (!command || command->json().empty()) command = Field(usual);
  if (!command->json().is_array()) command->expected("a list, with one word on each line");

  std::vector<std::string> words;
  for (const Field& word : command->elements()) {
    const std::string text = wandb_word_text(word);
    if (text.starts_with("${") && text.ends_with('}') && !text.starts_with(kEnvvarOpening)) {
      const std::string macro = text.substr(2, text.size() - 3);
      std::ranges::move(expand_wandb_macro(file, word, macro, out), std::back_inserter(words));
    } else {
      words.push_back(with_environment_names(word, out));
    }
  }
  // Unless it is given settings, env only searches the path. rung does that too, and can start
  // Python faster when it is the first word.
  if (words.size() > 1 && words[0] == kEnvProgram && !words[1].starts_with('-') &&
      words[1].find('=') == std::string::npos) {
    words.erase(words.begin());
  }
  return words;
}

}  // namespace rung
