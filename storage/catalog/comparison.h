#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"

// The words of --where, which `constraints` share.

namespace rung {

struct Comparison {
  std::string name;
  std::string relation;
  std::string text;
  std::optional<double> number;  // If that is what the text spells.
  bool is_quoted = false;

  bool holds_for(const Json& value) const;
};

// Reads "lr<0.01 and state=completed". Throws InputError, which names `asker` and shows `example`.
std::vector<Comparison> parse_comparisons(std::string_view expression, std::string_view asker,
                                          std::string_view example);

// Removes from `text` all up to and including `separator`, and returns what came before it, without
// the spaces around that.
std::string_view take_until(std::string_view& text, std::string_view separator);

}  // namespace rung
