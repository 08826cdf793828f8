#include "data/tables/dates.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <chrono>

namespace rung {
namespace {

// Each `take` removes something from the front of the text, and returns it; it is empty if the text
// starts with something else.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : text_(text) {}

  bool at_end() const { return text_.empty(); }
  std::string_view take_any(std::string_view characters) {
    return take_first(text_.find_first_not_of(characters));
  }
  std::string_view take_digits() { return take_any("0123456789"); }
  std::string_view take_letters() {
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
    return take_first(std::ranges::find_if_not(text_, is_letter) - text_.begin());
  }
  std::string_view take_field() {
    const std::string_view digits = take_digits();
    return digits.empty() ? take_letters() : digits;
  }
  bool skip(std::string_view word) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    if (!std::ranges::equal(text_.substr(0, word.size()), word, {}, lower, lower)) return false;
    take_first(word.size());
    return true;
  }

 private:
  std::string_view take_first(std::size_t count) {
    const std::string_view taken = text_.substr(0, count);
    text_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view text_;
};

// -1 unless the field is from 1 to `most` digits.
int small_number(std::string_view field, std::size_t most = 2) {
  int value = -1;
  if (field.size() <= most) std::from_chars(field.data(), field.data() + field.size(), value);
  return value;
}

// From 1, or -1 if the field names no month.
int named_month(std::string_view field) {
  constexpr std::array<std::string_view, 12> kMonths = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  for (int i = 0; i < std::ssize(kMonths) && field.size() >= 3; ++i) {
    if (field.size() <= kMonths[i].size() && DateScanner(kMonths[i]).skip(field)) return i + 1;
  }
  return -1;
}

std::optional<double> days_to(std::string_view year, std::string_view month, std::string_view day) {
  int full_year = year.size() == 2 || year.size() == 4 ? small_number(year, 4) : -1;
  const int month_number = std::max(small_number(month), named_month(month));
  if (full_year < 0 || month_number < 0 || small_number(day) < 0) return std::nullopt;
  if (year.size() == 2) full_year += full_year < 69 ? 2000 : 1900;  // As POSIX has it.
  const auto date = std::chrono::year(full_year) / month_number / small_number(day);
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<double> scan_day(DateScanner& text, std::optional<DateOrder> order) {
  constexpr std::string_view kSeparators = "-/., ";
  const std::string_view first = text.take_field();
  const std::string_view separator = text.take_any(kSeparators);
  const std::string_view second = text.take_field();
  if (separator.empty()) return std::nullopt;
  const bool year_first = first.size() == 4 && small_number(first, 4) >= 0;
  if (year_first && separator == "-" && second.size() == 2 && text.at_end())
    return days_to(first, second, "1");
  text.take_any(kSeparators);
  const std::string_view third = text.take_digits();
  if (year_first) return days_to(first, second, third);
  if (named_month(first) > 0) return days_to(third, first, second);
  if (named_month(second) > 0) return days_to(third, second, first);
  if (separator.starts_with('.')) {
    const bool is_a_version = third.size() == 2 && first.size() + second.size() < 4;
    return is_a_version ? std::nullopt : days_to(third, second, first);
  }
  if (separator != "/" && separator != "-") return std::nullopt;
  if (!order && small_number(first) != small_number(second)) return std::nullopt;
  return order == DateOrder::kDayFirst ? days_to(third, second, first)
                                       : days_to(third, first, second);
}

std::optional<double> scan_seconds(DateScanner& text) {
  if (text.take_any("T, ").empty()) return std::nullopt;
  int hours = small_number(text.take_digits());
  const int minutes = text.skip(":") ? small_number(text.take_digits()) : -1;
  const int seconds = text.skip(":") ? small_number(text.take_digits()) : 0;
  if (hours < 0 || hours > 24 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 60)
    return std::nullopt;
  if (text.skip(".")) text.take_digits();
  text.take_any(" ");
  if (text.skip("am")) hours %= 12;
  if (text.skip("pm")) hours = hours % 12 + 12;
  text.take_any(" ");
  text.take_letters();
  text.take_any("+-:0123456789");
  if (!text.at_end()) return std::nullopt;
  return (hours * 60 + minutes) * 60 + seconds;
}

}  // namespace

std::optional<double> parse_date(std::string_view cell, std::optional<DateOrder> order) {
  DateScanner text(cell);
  const auto days = scan_day(text, order);
  if (!days || text.at_end()) return days;
  const auto seconds = scan_seconds(text);
  if (!seconds) return std::nullopt;
  return *days + *seconds / (24 * 60 * 60);
}

std::optional<DateOrder> date_order_shown_by(std::string_view cell) {
  const bool day_first = parse_date(cell, DateOrder::kDayFirst).has_value();
  if (day_first == parse_date(cell, DateOrder::kMonthFirst).has_value()) return std::nullopt;
  return day_first ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
}

}  // namespace rung
