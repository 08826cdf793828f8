#pragma once

#include <optional>
#include <string_view>

namespace rung {

// What 01/02/2024 means. It makes no difference to any other way of writing a date.
enum class DateOrder { kDayFirst, kMonthFirst };

// The days from the start of 1970 to a date such as 2024-02-01, 2024-02, 1/2/24, 01.02.2024,
// 1 Feb 2024 or February 1, 2024. A time of day may follow, and gives the fraction. It counts as
// the clock showed it: a time zone is allowed, and ignored. Without an `order`, a date that
// depends on it is none.
std::optional<double> parse_date(std::string_view cell, std::optional<DateOrder> order);

// The order in which alone the cell is a date, as 31/12/2024 is.
std::optional<DateOrder> date_order_shown_by(std::string_view cell);

}  // namespace rung
