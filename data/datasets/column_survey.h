#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "data/datasets/preprocessing.h"
#include "data/datasets/settings.h"
#include "data/tables/csv_reader.h"

namespace rung {

// What kinds of cells one column holds, in constant memory. The table must outlive it.
class ColumnSurvey {
 public:
  // Different values are counted only so far.
  static constexpr std::size_t kMostDistinct = 256;

  ColumnSurvey(const CsvReader& table, std::size_t column) : table_(&table), column_(column) {}

  // Looks at the table's current row.
  void add(std::span<const std::string> missing_words);

  // It holds numbers, and at most stray words.
  bool is_numeric() const;
  // It holds dates, and at most stray words.
  bool is_of_dates() const;
  // It is a category only because it has too many words to call them stray.
  bool is_mixed() const { return !is_numeric() && numbers_ > texts_; }
  // How often each number came.
  const std::map<double, std::int64_t>& numbers() const { return distinct_numbers_; }
  std::size_t distinct_values() const { return distinct_numbers_.size() + distinct_texts_.size(); }

  // The kind and the order of dates, where `choice`, which may be null, leaves them open. Throws
  // InputError, naming a cell, if a column has stray words or its dates can be read in two ways.
  ColumnEncoding decide(const ColumnChoice* choice) const;

 private:
  struct Cell {
    std::int64_t line;
    std::string text;
  };
  // The cells that are dates when they are read in one order.
  struct Dates {
    std::int64_t count = 0;
    std::optional<Cell> first_other;
  };

  void note(std::optional<Cell>& first) const;
  std::optional<DateOrder> decide_date_order() const;
  [[noreturn]] void fail_stray(const Cell& cell, std::string_view kind) const;

  const CsvReader* table_;
  std::size_t column_;
  std::int64_t numbers_ = 0;
  std::int64_t texts_ = 0;
  std::map<double, std::int64_t> distinct_numbers_;
  std::set<std::string, std::less<>> distinct_texts_;
  std::optional<Cell> first_text_;
  Dates day_first_;
  Dates month_first_;
  std::optional<Cell> first_ambiguous_;
};

}  // namespace rung
