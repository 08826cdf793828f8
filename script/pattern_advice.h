#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rung {

// A pattern that would read a metric from lines like one that a script printed.
struct PatternAdvice {
  std::string pattern;
  int likeness = 0;  // Of the line's words to the metric's name.
};

// Nothing unless the line calls a number by that name or a part of it, or is a number and no more.
std::optional<PatternAdvice> advise_pattern(const std::string& line, std::string_view metric);

}  // namespace rung
