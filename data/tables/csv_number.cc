#include "data/tables/csv_number.h"

#include <fast_float/fast_float.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <string>

namespace rung {
namespace {

std::optional<double> parse_ungrouped(std::string_view text, char decimal_mark) {
  using Format = fast_float::chars_format;
  const fast_float::parse_options options(Format::general | Format::allow_leading_plus,
                                          decimal_mark);
  double value = 0;
  const char* begin = text.data();
  const char* end = begin + text.size();
  const auto [stop, error] = fast_float::from_chars_advanced(begin, end, value, options);
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  return value;
}

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_word(std::string_view cell, const char* word) {
  return ::strcasecmp(std::string(cell).c_str(), word) == 0;
}

}  // namespace

std::optional<double> parse_csv_number(std::string_view cell, char decimal_mark) {
  if (const auto value = parse_ungrouped(cell, decimal_mark)) return value;
  if (is_word(cell, "true")) return 1;
  if (is_word(cell, "false")) return 0;

  std::string plain = consume(cell, "-") || consume(cell, "\u2212") ? "-" : "";
  if (plain.empty()) consume(cell, "+");
  const std::size_t lead = leading_digits(cell);
  const bool groupable = lead >= 1 && lead <= 3 && cell[0] != '0';
  plain += cell.substr(0, lead);
  cell.remove_prefix(lead);
  const std::array<std::string_view, 6> separators = {
      decimal_mark == '.' ? "," : ".", " ", "'", "\u2019", "\u00A0", "\u202F"};
  const auto separator = std::ranges::find_if(
      separators, [&](std::string_view mark) { return cell.starts_with(mark); });
  while (groupable && separator != separators.end() && consume(cell, *separator)) {
    if (leading_digits(cell) != 3) return std::nullopt;
    plain += cell.substr(0, 3);
    cell.remove_prefix(3);
  }
  if (lead == 0 && !cell.starts_with(decimal_mark)) return std::nullopt;
  return parse_ungrouped(plain.append(cell), decimal_mark);
}

}  // namespace rung
