#pragma once

#include <map>

#include "script/script_spec.h"

namespace rung {

// What the $names in a script's words stand for.
struct WordValues {
  Json config;
  std::map<std::string, std::string> trial;  // $trial.dir and the like, without the prefix.
  bool wandb = false;                        // Spell values as W&B's agent does.
};

// The words with every $name replaced. A word is left out if it names a parameter that this
// configuration lacks, and so is a flag just before it. No shell is involved, so a value is always
// one word. Throws InputError for a malformed reference, or an unknown $trial.name.
std::vector<std::string> expand_words(const std::vector<std::string>& words,
                                      const WordValues& values);

// The parameters that a word refers to, in order. `config` settles where a name with dots ends.
std::vector<std::string> parameters_in(std::string_view word, const Json& config);

}  // namespace rung
