#pragma once

#include <map>

#include "script/script_spec.h"

namespace rung {

// What the $names in a script's words stand for.
struct WordValues {
  Json config;
  std::map<std::string, std::string> trial;  // $trial.dir and the like, without the prefix.
  Spellings spellings;
  bool wandb = false;  // Spell values as W&B's agent does.
};

// The word that stands for `text`.
std::string with_literal_dollars(std::string_view text);

// The words with each ${env:NAME} replaced, which comes before all else. The result may hold
// secrets, and must not be stored. Throws InputError for a variable that is not set.
std::vector<std::string> with_variables(std::vector<std::string> words);

// The words with every $name replaced. A word is left out if it names a parameter that this
// configuration lacks, and so is a flag just before it. No shell is involved, so a value is
// one word unless it is spelt as several, or none. Throws InputError for a malformed reference, or
// an unknown $trial.name.
std::vector<std::string> expand_words(const std::vector<std::string>& words,
                                      const WordValues& values);

// The parameters that a word refers to, in order. `config` settles where a name with dots ends.
std::vector<std::string> parameters_in(std::string_view word, const Json& config);

}  // namespace rung
