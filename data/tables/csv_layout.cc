#include "data/tables/csv_layout.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "data/tables/csv_number.h"
#include "data/tables/csv_record.h"

namespace rung {
namespace {

bool has_column(const CsvRecord& row, std::string_view name) {
  if (name.empty()) return false;
  const std::string folded = folded_column_name(name);
  for (std::size_t column = 0; column < row.width(); ++column) {
    if (folded_column_name(row[column]) == folded) return true;
  }
  return false;
}

// The first rows of a file as one delimiter splits them.
struct TrialSplit {
  TrialSplit(std::string_view sample, bool is_whole, char candidate) : delimiter(candidate) {
    constexpr std::size_t kSampledRows = 500;
    for (CsvRecord row; rows.size() < kSampledRows; rows.push_back(row)) {
      const std::size_t length = row.parse(sample, delimiter, is_whole);
      if (length == 0) break;
      sample.remove_prefix(length);
    }
  }

  struct Tally {
    std::size_t cells = 0;
    std::size_t rows = 0;
  };
  // The commonest number of cells above 1, by either of CsvRecord's counts; ties go to the larger.
  Tally commonest(std::size_t (CsvRecord::*cells)() const) const {
    std::map<std::size_t, std::size_t> counts;
    for (const CsvRecord& row : rows) {
      if (row.width() > 1) ++counts[(row.*cells)()];
    }
    Tally best;
    for (const auto& [size, count] : counts) {
      if (count >= best.rows) best = {size, count};
    }
    return best;
  }

  // The right delimiter brings out the expected column, and gives rows of one length.
  std::pair<bool, std::size_t> merit(std::string_view expected_column) const {
    const auto is_header = [&](const CsvRecord& row) {
      return row.width() > 1 && has_column(row, expected_column);
    };
    return {std::ranges::any_of(rows, is_header),
            std::max(commonest(&CsvRecord::width).rows, commonest(&CsvRecord::size).rows)};
  }

  char delimiter;
  std::vector<CsvRecord> rows;
};

TrialSplit best_split(std::string_view sample, bool is_whole, const CsvOptions& options) {
  TrialSplit best(sample, is_whole, options.delimiter.value_or(','));
  if (options.delimiter) return best;
  for (const char delimiter : {'|', ';', '\t'}) {
    if (sample.find(delimiter) == std::string_view::npos) continue;
    TrialSplit split(sample, is_whole, delimiter);
    const auto merit = split.merit(options.expected_column);
    // A tie goes against the comma, which may well be a decimal mark.
    if (merit.second > 0 && merit >= best.merit(options.expected_column)) best = std::move(split);
  }
  return best;
}

// Excel's "sep=;" line.
bool names_the_delimiter(const CsvRecord& row) { return row[0].starts_with("sep="); }

std::size_t find_header(const TrialSplit& split, std::string_view expected_column) {
  const std::size_t width = std::max<std::size_t>(split.commonest(&CsvRecord::width).cells, 1);
  const auto is_full = [&](const CsvRecord& row) {
    return row.width() >= width && !names_the_delimiter(row);
  };
  const auto has_expected = [&](const CsvRecord& row) { return has_column(row, expected_column); };
  auto header = std::ranges::find_if(
      split.rows, [&](const CsvRecord& row) { return is_full(row) && has_expected(row); });
  if (header == split.rows.end()) header = std::ranges::find_if(split.rows, has_expected);
  if (header == split.rows.end()) header = std::ranges::find_if(split.rows, is_full);
  return header - split.rows.begin();
}

std::optional<char> find_decimal_mark(const TrialSplit& split, std::size_t header) {
  bool shows_point = false;
  bool shows_comma = false;
  bool has_point = false;
  bool has_comma = false;
  for (std::size_t row = header + 1; row < split.rows.size(); ++row) {
    for (std::size_t column = 0; column < split.rows[row].width(); ++column) {
      const std::string_view cell = split.rows[row][column];
      if (cell.find_first_of(".,") == std::string_view::npos) continue;
      const bool by_point = parse_csv_number(cell, '.').has_value();
      const bool by_comma = parse_csv_number(cell, ',').has_value();
      shows_point |= by_point && !by_comma;
      shows_comma |= by_comma && !by_point;
      if (by_point && by_comma)
        (cell.find('.') != std::string_view::npos ? has_point : has_comma) = true;
    }
  }
  if (shows_point != shows_comma) return shows_point ? '.' : ',';
  if (shows_point) return std::nullopt;
  // Semicolons stand for commas exactly where commas are decimal marks.
  if (split.delimiter == ';') return has_comma && !has_point ? std::optional(',') : std::nullopt;
  return has_comma ? std::nullopt : std::optional('.');
}

}  // namespace

std::string folded_column_name(std::string_view name) {
  std::string folded;
  for (const unsigned char c : name) {
    if (std::isspace(c) == 0 && c != '_' && c != '-') folded += static_cast<char>(std::tolower(c));
  }
  return folded;
}

CsvLayout detect_csv_layout(std::string_view sample, bool is_whole, const CsvOptions& options) {
  TrialSplit split = best_split(sample, is_whole, options);
  std::size_t header = find_header(split, options.expected_column);
  const bool single_column = header < split.rows.size() && split.rows[header].width() == 1;
  if (single_column && !options.delimiter) {
    // Any comma in it is then part of a number.
    split = TrialSplit(sample, is_whole, ';');
    header = find_header(split, options.expected_column);
  }
  return {.delimiter = split.delimiter,
          .decimal_mark =
              options.decimal_mark ? options.decimal_mark : find_decimal_mark(split, header),
          .rows_above_header = header};
}

}  // namespace rung
