#pragma once

#include <optional>
#include <string_view>

namespace rung {

// The number in a cell whose decimal mark is '.' or ','. Thousands may be grouped by the other
// mark, a space or an apostrophe; true and false are 1 and 0; nan and inf are numbers too.
std::optional<double> parse_csv_number(std::string_view cell, char decimal_mark);

}  // namespace rung
