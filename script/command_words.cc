#include "script/command_words.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "base/dotted_names.h"
#include "base/lists.h"

namespace rung {
namespace {

constexpr std::string_view kTrialPrefix = "trial.";
constexpr std::string_view kVariableOpening = "${env:";

struct WordPiece {
  std::string text;
  bool is_name = false;
};

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; }

// In `$model.pt`, the name is `model` unless there is a parameter `model.pt`.
std::string_view bare_name(std::string_view text, const Json& config) {
  const std::string_view all(text.begin(), std::ranges::find_if_not(text, is_name_character));
  if (all.starts_with(kTrialPrefix)) return all.substr(0, all.find('.', kTrialPrefix.size()));
  for (std::string_view name = all;; name = name.substr(0, name.rfind('.'))) {
    const Json* value = find_dotted(config, name);
    if (value != nullptr && (name == all || !value->is_object())) return name;
    if (name.find('.') == std::string_view::npos) return all;
  }
}

std::vector<WordPiece> pieces_of(std::string_view word, const Json& config) {
  std::vector<WordPiece> pieces;
  for (std::string_view rest = word; !rest.empty();) {
    std::size_t used = std::min(rest.size(), rest.find('$', 1));
    if (rest.starts_with("$$")) {
      pieces.push_back({"$"});
      used = 2;
    } else if (rest.starts_with("${")) {
      used = rest.find('}') + 1;
      if (used == 0)
        throw InputError("'{}' lacks a closing brace; for a plain dollar sign write $$.", word);
      pieces.push_back({std::string(rest.substr(2, used - 3)), true});
    } else if (rest.starts_with('$') && rest.size() > 1 && is_name_character(rest[1])) {
      used =
          1 + pieces.emplace_back(WordPiece{std::string(bare_name(rest.substr(1), config)), true})
                  .text.size();
    } else {
      pieces.push_back({std::string(rest.substr(0, used))});
    }
    rest.remove_prefix(used);
  }
  return pieces;
}

std::string python_literal(const Json& value) {
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_string()) {
    const std::string quoted = to_text(value);
    return quoted.find('\'') != std::string::npos
               ? quoted
               : '\'' + quoted.substr(1, quoted.size() - 2) + '\'';
  }
  if (!value.is_structured()) return to_text(value);
  std::vector<std::string> items;
  for (const auto& [key, item] : value.items()) {
    items.push_back((value.is_object() ? python_literal(key) + ": " : "") + python_literal(item));
  }
  return fmt::format("{}{}{}", value.is_object() ? '{' : '[', fmt::join(items, ", "),
                     value.is_object() ? '}' : ']');
}

// Hydra would read the text 1e-3 as a number, and a,b as a sweep of its own.
std::string hydra_literal(const Json& value) {
  if (value.is_structured()) {
    std::vector<std::string> items;
    for (const auto& [key, item] : value.items()) {
      items.push_back((value.is_object() ? key + ':' : "") + hydra_literal(item));
    }
    return fmt::format("{}{}{}", value.is_object() ? '{' : '[', fmt::join(items, ","),
                       value.is_object() ? '}' : ']');
  }
  if (!value.is_string()) return to_text(value);
  std::string quoted = "'";
  std::size_t backslashes = 0;  // They escape only where they lead up to a quote.
  for (const char c : value.get<std::string>()) {
    if (c == '\'') quoted.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    quoted += c;
  }
  return quoted.append(backslashes, '\\') + '\'';
}

const std::vector<std::string>* spelling_of(const std::string& name, const Json& value,
                                            const WordValues& values) {
  const auto parameter = values.spellings.find(name);
  if (parameter == values.spellings.end()) return nullptr;
  const auto found = parameter->second.find(plain_text(value));
  return found == parameter->second.end() ? nullptr : &found->second;
}

std::string word_for(const std::string& name, const Json& value, const WordValues& values) {
  if (const auto* words = spelling_of(name, value, values))
    return fmt::format("{}", fmt::join(*words, " "));
  return values.wandb && !value.is_string() ? python_literal(value) : plain_text(value);
}

// Nothing unless the word is one parameter and no more, and its value has a spelling.
const std::vector<std::string>* spelt_words(std::string_view word, const WordValues& values) {
  const std::vector<WordPiece> pieces = pieces_of(word, values.config);
  if (pieces.size() != 1 || !pieces[0].is_name) return nullptr;
  const Json* value = find_dotted(values.config, pieces[0].text);
  return value == nullptr ? nullptr : spelling_of(pieces[0].text, *value, values);
}

// Whether the word stands for flags, and so is no value of the flag before it.
bool is_switch(std::string_view word, const WordValues& values) {
  const auto found = values.spellings.find(pieces_of(word, values.config).front().text);
  return found != values.spellings.end() && std::ranges::any_of(found->second, [](const auto& one) {
           const std::vector<std::string>& words = one.second;
           return words.empty() || words.front().starts_with("--");
         });
}

// Nothing unless the word is one of those that stand for every value.
std::optional<std::vector<std::string>> all_values(std::string_view word,
                                                   const WordValues& values) {
  const bool overrides = word == "$trial.overrides", switches = word == "$trial.switches";
  if (!overrides && !switches && word != "$trial.flags") return std::nullopt;
  std::vector<std::string> words;
  const Json leaves = values.wandb ? values.config : flattened(values.config);
  for (const auto& [name, value] : leaves.items()) {
    if (switches && value.is_boolean()) {
      if (value.get<bool>()) words.push_back("--" + name);
    } else if (overrides) {
      words.push_back(name + '=' +
                      (values.wandb ? word_for(name, value, values) : hydra_literal(value)));
    } else {
      words.push_back(fmt::format("--{}={}", name, word_for(name, value, values)));
    }
  }
  return words;
}

const std::string& trial_value(const std::string& name, const WordValues& values) {
  const auto found = values.trial.find(name.substr(kTrialPrefix.size()));
  if (found != values.trial.end()) return found->second;
  const auto known =
      transformed(values.trial, [](const auto& entry) { return "$trial." + entry.first; });
  throw InputError(
      "there is no ${} here; use one of {}, or as a word by itself $trial.flags, $trial.switches "
      "or $trial.overrides.",
      name, fmt::join(known, ", "));
}

std::optional<std::string> expand_word(std::string_view word, const WordValues& values) {
  std::string text;
  for (const WordPiece& piece : pieces_of(word, values.config)) {
    if (!piece.is_name) {
      text += piece.text;
    } else if (piece.text.starts_with(kTrialPrefix)) {
      text += trial_value(piece.text, values);
    } else if (const Json* value = find_dotted(values.config, piece.text)) {
      text += word_for(piece.text, *value, values);
    } else {
      return std::nullopt;
    }
  }
  return text;
}

}  // namespace

std::string with_literal_dollars(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '$' ? 2 : 1, c);
  return escaped;
}

std::vector<std::string> with_variables(std::vector<std::string> words) {
  for (std::string& word : words) {
    for (std::size_t at = 0; (at = word.find('$', at)) != std::string::npos;) {
      const std::size_t first = at + kVariableOpening.size(), end = word.find('}', at);
      if (word.compare(at, kVariableOpening.size(), kVariableOpening) != 0 ||
          end == std::string::npos) {
        at += 2;  // Past both signs of a $$.
        continue;
      }
      const std::string name = word.substr(first, end - first);
      const char* const found = std::getenv(name.c_str());
      if (found == nullptr)
        throw InputError("the variable {} is not set; export it for rung and its workers.", name);
      const std::string value = with_literal_dollars(found);
      word.replace(at, end + 1 - at, value);
      at += value.size();
    }
  }
  return words;
}

std::vector<std::string> expand_words(const std::vector<std::string>& words,
                                      const WordValues& values) {
  std::vector<std::string> expanded;
  bool after_flag = false;
  for (const std::string& word : words) {
    if (const auto all = all_values(word, values)) {
      expanded.insert(expanded.end(), all->begin(), all->end());
    } else if (const auto* spelt = spelt_words(word, values)) {
      expanded.insert(expanded.end(), spelt->begin(), spelt->end());
    } else if (auto text = expand_word(word, values)) {
      expanded.push_back(std::move(*text));
    } else if (after_flag && word.starts_with('$') && !is_switch(word, values)) {
      expanded.pop_back();
    }
    after_flag = word.starts_with('-') && word.find_first_of("=$") == std::string::npos;
  }
  return expanded;
}

std::vector<std::string> parameters_in(std::string_view word, const Json& config) {
  std::vector<std::string> names;
  for (const WordPiece& piece : pieces_of(word, config)) {
    if (piece.is_name && !piece.text.starts_with(kTrialPrefix)) names.push_back(piece.text);
  }
  return names;
}

}  // namespace rung
