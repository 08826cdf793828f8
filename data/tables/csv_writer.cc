#include "data/tables/csv_writer.h"

#include <fmt/format.h>

#include <cmath>
#include <iterator>

#include "data/tables/csv_number.h"

namespace rung {
namespace {

bool starts_a_formula(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of(" \n");
  if (first == std::string_view::npos) return false;
  if (std::string_view("=+-@\t\r").find(cell[first]) == std::string_view::npos) return false;
  // A label such as -1 is harmless, and should stay what it is.
  return !std::isfinite(parse_csv_number(cell, '.').value_or(NAN));
}

template <typename Number>
void append_number(std::string& text, Number value) {
  // The sign of a NaN means nothing, and a spreadsheet would take "-nan" for a formula.
  fmt::format_to(std::back_inserter(text), "{}", std::isnan(value) ? std::abs(value) : value);
}

}  // namespace

std::string& CsvWriter::start_cell() {
  if (std::exchange(row_has_cells_, true)) text_ += ',';
  return text_;
}

CsvWriter& CsvWriter::text(std::string_view cell) {
  // Some spreadsheets also split at semicolons and tabs.
  const bool quoted = cell.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  start_cell();
  if (quoted) text_ += '"';
  if (starts_a_formula(cell)) text_ += '\'';
  for (const char c : cell) text_.append(c == '"' ? 2 : 1, c);
  if (quoted) text_ += '"';
  return *this;
}

CsvWriter& CsvWriter::number(double value) {
  append_number(start_cell(), value);
  return *this;
}

CsvWriter& CsvWriter::number(float value) {
  append_number(start_cell(), value);
  return *this;
}

CsvWriter& CsvWriter::integer(std::int64_t value) {
  start_cell() += std::to_string(value);
  return *this;
}

void CsvWriter::end_row() {
  text_ += '\n';
  row_has_cells_ = false;
}

}  // namespace rung
