#include "data/tables/dates.h"

#include <gtest/gtest.h>

namespace rung {
namespace {

constexpr double kFirstOfFebruary2024 = 19754;

TEST(Dates, EverySpellingGivesTheSameDay) {
  for (const char* text :
       {"2024-02-01", "2024/2/1", "2024-02", "01.02.2024", "1.2.2024", "01.02.24", "1 Feb 2024",
        "01-FEB-24", "February 1, 2024", "2024-02-01T00:00:00Z", "2024-02-01 00:00:00.000+05:30",
        "Feb 1, 2024, 12:00 AM"}) {
    EXPECT_EQ(parse_date(text, DateOrder::kDayFirst), kFirstOfFebruary2024) << text;
    EXPECT_EQ(parse_date(text, DateOrder::kMonthFirst), kFirstOfFebruary2024) << text;
    EXPECT_EQ(parse_date(text, std::nullopt), kFirstOfFebruary2024) << text;
  }
}

TEST(Dates, TheOrderDecidesBetweenDayAndMonth) {
  EXPECT_EQ(parse_date("1/2/2024", DateOrder::kDayFirst), kFirstOfFebruary2024);
  EXPECT_EQ(parse_date("2/1/24 6:00 pm", DateOrder::kMonthFirst), kFirstOfFebruary2024 + 0.75);
  EXPECT_EQ(parse_date("13/2/2024", DateOrder::kMonthFirst), std::nullopt);
  EXPECT_EQ(parse_date("31/12/69", DateOrder::kDayFirst), -1);
  EXPECT_EQ(parse_date("1/2/2024", std::nullopt), std::nullopt);
  EXPECT_EQ(parse_date("02/2/2024", std::nullopt), kFirstOfFebruary2024 + 1);
}

TEST(Dates, OtherTextIsNone) {
  for (const char* text :
       {"", "2024", "2023-02-29", "2024-13-01", "1.2.10", "10-20", "1 2 2024", "May",
        "2024-02-01 noon", "2024-02-01 25:00", "555-12-3456", "Mayo 1, 2024"}) {
    EXPECT_EQ(parse_date(text, DateOrder::kDayFirst), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace rung
