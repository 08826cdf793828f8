#include "script/script_spec.h"

#include <algorithm>

namespace rung {
namespace {

std::vector<std::string> parse_words(const Field& field) {
  if (!field.json().is_array()) {
    field.fail(fmt::format(
        "no shell runs the script; write `{}` as a list, such as [python, train.py, --lr, $lr].",
        field.name()));
  }
  std::vector<std::string> words;
  for (const Field& word : field.elements()) {
    const bool typed = word.json().is_number() || word.json().is_boolean();
    words.push_back(typed ? to_text(word.json()) : word.text());
  }
  return words;
}

Path parse_private_path(const Field& field) {
  Path path = Path(field.text()).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (path.empty() || path.is_absolute() || path.string().starts_with("../..") || path == ".." ||
      path == "." || path.string().find('$') != std::string::npos) {
    field.expected(
        "a path below the script's working folder or its parent, which each trial has to itself, "
        "such as out/model.pt");
  }
  return path;
}

}  // namespace

ScriptSpec ScriptSpec::parse(const Field& section) {
  section.allow_keys(
      {"run", "metrics", "weights", "holds", "saves", "resume", "spell", "style", "fork"});
  ScriptSpec spec{.run = parse_words(section.at("run"))};
  if (spec.run.empty() || spec.run[0].empty()) {
    section.at("run").expected("a command, such as [python, train.py, --lr, $lr]");
  }
  if (const auto metrics = section.find("metrics"); metrics && metrics->json().is_string()) {
    spec.metrics_file = parse_private_path(*metrics);
  } else if (metrics) {
    for (const Field& member : metrics->members())
      spec.patterns.push_back({member.name(), member.text()});
  }
  if (const auto spell = section.find("spell")) {
    for (const Field& parameter : spell->members()) {
      for (const Field& value : parameter.members())
        spec.spellings[parameter.name()][value.name()] = parse_words(value);
    }
  }
  if (const auto weights = section.find("weights")) spec.weights = parse_private_path(*weights);
  if (const auto holds = section.find("holds")) {
    spec.holds = holds->one_of({"best", "last"}) == "best" ? Holds::kBest : Holds::kLast;
  }
  if (const auto saves = section.find("saves")) {
    spec.saves = saves->one_of({"before", "after"}) == "before" ? Saves::kBeforePrinting
                                                                : Saves::kAfterPrinting;
  }
  if (const auto style = section.find("style"))
    spec.wandb = style->one_of({"plain", "wandb"}) == "wandb";
  if (const auto fork = section.find("fork")) spec.fork = fork->boolean();
  if (const auto resume = section.find("resume")) {
    spec.resume = parse_words(*resume);
    if (!spec.metrics_file.empty()) {
      resume->fail(
          "`resume` cannot go with metrics from a file: a file may lag behind the script, so rung "
          "could not tell which epoch it would be pausing at. Have the script print its metrics.");
    }
  }
  return spec;
}

bool ScriptSpec::mentions(std::string_view reference) const {
  const auto has = [&](const std::string& word) {
    return word.find(reference) != std::string::npos;
  };
  return std::ranges::any_of(run, has) || std::ranges::any_of(resume, has);
}

}  // namespace rung
