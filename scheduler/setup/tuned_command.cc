#include "scheduler/setup/tuned_command.h"

#include <cstring>

#include "base/text.h"
#include "base/yaml/document.h"
#include "scheduler/search/space.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {
namespace {

struct Distribution {
  Json json;
  Json spellings = Json::object();
  std::string switch_name;  // If its options are flags.
};

// Cuts at the separators that lie outside brackets and quotes, and trims the pieces.
std::vector<std::string> split_outside_brackets(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  int depth = 0;
  char quote = 0;
  for (const char c : text) {
    const bool may_open =
        pieces.back().empty() || std::strchr(" ([{,:=", pieces.back().back()) != nullptr;
    if (quote != 0) {
      quote = c == quote ? '\0' : quote;
    } else if ((c == '"' || c == '\'') && may_open) {
      quote = c;
    } else if (c == separator && depth == 0) {
      pieces.emplace_back();
      continue;
    } else {
      depth +=
          (c == '(' || c == '[' || c == '{' ? 1 : 0) - (c == ')' || c == ']' || c == '}' ? 1 : 0);
    }
    if (c != ' ' || !pieces.back().empty()) pieces.back() += c;
  }
  for (std::string& piece : pieces) piece = without_trailing(piece, " ");
  return pieces;
}

// A number, a boolean, a list or quoted text as YAML reads it, and anything else as it stands.
Json value_of_option(const std::string& option) {
  if (option.empty() || option.starts_with('(')) return option;
  try {
    Json value = YamlDocument::parse(option, option).json();
    const bool is_marked = std::strchr("[{\"'", option[0]) != nullptr;
    if (is_marked || value.is_number() || value.is_boolean() || option == "null") return value;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): then it is text.
  }
  return option;
}

bool is_flag(const std::string& option) {
  return option.size() > 1 && option[0] == '-' && std::strchr("0123456789.", option[1]) == nullptr;
}

Distribution choice_of(std::string_view list) {
  std::vector<std::string> options = split_outside_brackets(list, ',');
  Distribution choice{{{"choice", Json::array()}}};
  if (const auto flag = std::ranges::find_if(options, is_flag); flag != options.end())
    choice.switch_name = flag->substr(0, flag->find_first_of(" ="));
  if (options.back().empty() && choice.switch_name.empty()) options.pop_back();
  Json& values = choice.json["choice"];
  for (const std::string& option : options) {
    Json value = value_of_option(option);
    if (std::ranges::count(values, value) > 0) value = option;  // As with 3.1 and 3.10.
    std::vector<std::string> words = split_outside_brackets(option, ' ');
    std::erase(words, "");
    for (std::string& word : words) {
      if (word[0] == '"' || word[0] == '\'') word = plain_text(value_of_option(word));
    }
    if (plain_text(value).empty() && !choice.switch_name.empty()) words.clear();
    if (words != std::vector{plain_text(value)} || is_flag(option))
      choice.spellings[plain_text(value)] = words;
    values.push_back(std::move(value));
  }
  return choice;
}

// Nothing unless `text` is a call such as uniform(0,1).
std::optional<Distribution> distribution_in(const std::string& text) {
  const std::size_t open = text.find('(');
  if (open == std::string::npos || !text.ends_with(')')) return std::nullopt;
  const std::string name = text.substr(0, open),
                    list = text.substr(open + 1, text.size() - open - 2);
  if (name == "choice") return choice_of(list);
  const std::vector<std::string_view> known = {"uniform", "loguniform", "int",
                                               "logint",  "normal",     "choice"};
  if (std::ranges::count(known, name) > 0) {
    const Json arguments = YamlDocument::parse('[' + list + ']', text).json();
    if (name == "logint") return Distribution{{{"int", arguments}, {"log", true}}};
    return Distribution{{{name, arguments}}};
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

std::string with_distribution_spelt_out(const std::string& assignment) {
  const std::size_t value = assignment.find('=') + 1;
  const auto distribution =
      assignment.starts_with("space.") ? distribution_in(assignment.substr(value)) : std::nullopt;
  return distribution ? assignment.substr(0, value) + to_text(distribution->json) : assignment;
}

Json sweep_for_command(const std::vector<std::string>& words, std::optional<std::int64_t> trials) {
  Json space = Json::object(), spellings = Json::object(), run = Json::array();
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::size_t value = word.find('=') < word.find('(') ? word.find('=') + 1 : 0;
    const std::optional<Distribution> distribution =
        i == 0 ? std::nullopt : distribution_in(word.substr(value));
    if (!distribution) {
      run.push_back(with_plain_dollars(word));
      continue;
    }
    const bool after_flag =
        words[i - 1].starts_with('-') && words[i - 1].find('=') == std::string::npos;
    std::string name = value > 0 ? word.substr(0, value - 1) : after_flag ? words[i - 1] : "";
    if (value == 0 && !distribution->switch_name.empty()) name = distribution->switch_name;
    name.erase(0, name.find_first_not_of("-+"));
    if (name.empty() || space.contains(name))
      name = fmt::format("{}{}", name.empty() ? "arg" : name + '_', i);
    space[name] = distribution->json;
    if (!distribution->spellings.empty()) spellings[name] = distribution->spellings;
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
  if (!spellings.empty()) sweep["script"]["spell"] = spellings;
  if (trials) sweep["trials"] = *trials;
  try {
    const auto size = Space::parse(Field(space)).size();
    if (size && *size <= trials.value_or(SweepSpec::kDefaultTrials)) sweep["trials"] = *size;
  } catch (const FieldError& error) {
    throw InputError("{}: {}", error.pointer().substr(1, error.pointer().find('/', 1) - 1),
                     error.what());
  }
  return sweep;
}

}  // namespace rung
