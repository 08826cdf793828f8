#include "scheduler/setup/tuned_command.h"

#include <array>

#include "base/text.h"
#include "base/yaml/document.h"
#include "scheduler/search/space.h"

namespace rung {
namespace {

constexpr std::int64_t kUsualTrials = 32;
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kCallNames = {
    {{"uniform", "uniform"},
     {"loguniform", "loguniform"},
     {"int", "int"},
     {"logint", "int"},
     {"normal", "normal"},
     {"choice", "choice"}}};

// Nothing unless `text` is a call such as uniform(0,1).
std::optional<Json> distribution_in(const std::string& text) {
  const std::size_t open = text.find('(');
  if (open == std::string::npos || !text.ends_with(')')) return std::nullopt;
  const std::string name = text.substr(0, open);
  std::vector<std::string_view> known;
  for (const auto& [call, key] : kCallNames) {
    known.push_back(call);
    if (call != name) continue;
    const std::string list = '[' + text.substr(open + 1, text.size() - open - 2) + ']';
    Json distribution = {{key, YamlDocument::parse(list, text).json()}};
    if (name == "logint") distribution["log"] = true;
    return std::optional<Json>(std::in_place, std::move(distribution));
  }
  if (const auto meant = name == "randint" ? "int" : nearest(name, known);
      meant && name.size() > 4) {
    throw InputError("there is no distribution '{}'; did you mean '{}'?", name, *meant);
  }
  return std::nullopt;
}

std::string name_of_script(const std::vector<std::string>& words) {
  const auto script = std::find_if(words.begin() + 1, words.end(),
                                   [](const std::string& word) { return !word.starts_with('-'); });
  const bool interpreted =
      script != words.end() &&
      (*(script - 1) == "-m" || std::filesystem::is_regular_file(script->substr(0, 200)));
  const std::string name = Path(interpreted ? *script : words[0]).stem();
  return name.empty() || name.starts_with('.') ? "tune" : name;
}

std::string with_plain_dollars(const std::string& word) {
  std::string text;
  for (std::size_t i = 0; i < word.size(); ++i) {
    text.append(word[i] == '$' && word.compare(i, 7, "$trial.") != 0 ? 2 : 1, word[i]);
  }
  return text;
}

}  // namespace

Json sweep_for_command(const std::vector<std::string>& words, std::optional<std::int64_t> trials) {
  Json space = Json::object(), run = Json::array();
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::size_t value = word.find('=') < word.find('(') ? word.find('=') + 1 : 0;
    const std::optional<Json> distribution =
        i == 0 ? std::nullopt : distribution_in(word.substr(value));
    if (!distribution) {
      run.push_back(with_plain_dollars(word));
      continue;
    }
    const bool after_flag =
        words[i - 1].starts_with('-') && words[i - 1].find('=') == std::string::npos;
    std::string name = value > 0 ? word.substr(0, value - 1) : after_flag ? words[i - 1] : "";
    name.erase(0, name.find_first_not_of("-+"));
    if (name.empty() || space.contains(name))
      name = fmt::format("{}{}", name.empty() ? "arg" : name + '_', i);
    space[name] = *distribution;
    run.push_back(fmt::format("{}${{{}}}", with_plain_dollars(word.substr(0, value)), name));
  }
  if (space.empty()) {
    throw InputError(
        "nothing in the command varies. Write a value as a distribution, in quotes, as in --lr "
        "'loguniform(1e-4,1e-1)'; the others are uniform(a,b), int(a,b), logint(a,b), "
        "normal(mean,deviation) and choice(a,b,c).");
  }
  Json sweep = {{"name", name_of_script(words)},
                {"search", "auto"},
                {"space", space},
                {"script", {{"run", run}}},
                {"scheduler", {{"type", "auto"}}}};
  if (trials) sweep["trials"] = *trials;
  try {
    const auto size = Space::parse(Field(space)).size();
    if (size && *size <= trials.value_or(kUsualTrials)) sweep["trials"] = *size;
  } catch (const FieldError& error) {
    throw InputError("{}: {}", error.pointer().substr(1, error.pointer().find('/', 1) - 1),
                     error.what());
  }
  return sweep;
}

}  // namespace rung
