#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "data/tables/dates.h"

namespace rung {

// What is known of a CSV file beforehand. The rest is worked out from its first rows.
struct CsvOptions {
  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  // A column that the file should have. It tells the header from a title that is as wide.
  std::string expected_column;
  // That of a file which is not UTF-8 and has no byte-order mark, as iconv names it.
  std::string encoding;
  std::optional<DateOrder> date_order;
};

struct CsvLayout {
  char delimiter = ',';
  // Absent if nothing shows whether 1.234 and 1,234 are fractions or thousands.
  std::optional<char> decimal_mark;
  // How many rows, empty ones included, stand above the header.
  std::size_t rows_above_header = 0;
};

// `sample` is the start of a file, or with `is_whole` all of it.
CsvLayout detect_csv_layout(std::string_view sample, bool is_whole, const CsvOptions& options);

// A column name without the case, spaces, hyphens and underscores that people vary.
std::string folded_column_name(std::string_view name);

}  // namespace rung
