#include "scheduler/spec/program.h"

#include <sstream>

#include "base/dotted_names.h"
#include "scheduler/search/substitution.h"

namespace rung {
namespace {

constexpr std::string_view kModuleOfFunctions = "rung._function";

std::vector<std::string> parse_command(const Field& field, const Space& space) {
  std::vector<std::string> words;
  if (field.json().is_string()) {
    if (field.text().find_first_of("\"'\\|&;<>$`*(") != std::string::npos) {
      field.fail("no shell runs the command; write it as a list, such as [python, train.py].");
    }
    std::istringstream stream(field.text());
    for (std::string word; stream >> word;) words.push_back(word);
  } else {
    const Json example = space.probes().front();
    for (const Field& word : field.elements()) {
      const bool typed = word.json().is_number() || word.json().is_boolean();
      const std::string& text = words.emplace_back(typed ? to_text(word.json()) : word.text());
      if (text.starts_with('$') && find_dotted(example, text.substr(1)) != nullptr) {
        word.fail(
            fmt::format("one process runs many trials, so its command cannot hold {}; read the "
                        "value from trial.config, or for a program that knows nothing of rung "
                        "write `script: {{run: [...]}}` instead.",
                        text));
      }
    }
  }
  if (words.empty() || words[0].empty()) field.expected("a command, such as [python, train.py]");
  return words;
}

ScriptSpec parse_script(const Field& root, const Field& section, const Criteria& criteria) {
  for (const char* other : {"command", "trainer"}) {
    if (const auto field = root.find(other))
      field->fail(fmt::format("there is both `script` and `{}`; keep one of them.", other));
  }
  if (const auto weights = root.find("init_weights")) {
    weights->fail(
        "rung cannot load weights into a script; give their path among its words instead.");
  }
  ScriptSpec script = ScriptSpec::parse(section);
  if (criteria.by_last && script.holds == ScriptSpec::Holds::kBest) {
    root.at("rank_by").fail(
        "the script keeps its best epoch's weights (`holds: best`), so the last epoch has none; "
        "remove `rank_by`, or have it save every epoch.");
  }
  return script;
}

}  // namespace

Program Program::parse(const Field& root, const Space& space, const Criteria& criteria) {
  Program program;
  const auto trainer = root.find("trainer"), command = root.find("command");
  if (const auto script = root.find("script")) {
    program.kind_ = Kind::kScript;
    program.words_ = program.script_.emplace(parse_script(root, *script, criteria)).run;
    program.section_ = script->json();
  } else if (command) {
    if (trainer) command->fail("there is both a command and a trainer section; keep one of them.");
    program.words_ = parse_command(*command, space);
    program.kind_ = program.words_.back() == kModuleOfFunctions ? Kind::kFunction : Kind::kCommand;
  } else if (trainer) {
    program.kind_ = Kind::kBuiltIn;
    program.section_ = trainer->json();
    for (const Json& config : space.probes()) program.check(config);
  }
  return program;
}

void Program::check(const Json& config) const {
  if (is(Kind::kBuiltIn)) substitute(Field(section_, "/trainer", "trainer"), config);
}

}  // namespace rung
