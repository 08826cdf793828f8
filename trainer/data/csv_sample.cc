#include "trainer/data/csv_sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/errors.h"
#include "base/text.h"

namespace rung {
namespace {

std::string spelled_label(const CsvReader& table, std::size_t column) {
  const std::string_view cell = table.cell(column);
  if (cell.find_first_of("0123456789") == std::string_view::npos) return std::string(cell);
  // Longer numbers, such as product codes, would lose digits.
  const auto number = table.try_number(column);
  return number && std::abs(*number) < 1e15 ? fmt::format("{}", *number + 0.0) : std::string(cell);
}

}  // namespace

std::vector<std::size_t> columns_named(const CsvReader& table,
                                       const std::vector<std::string>& names) {
  std::vector<std::size_t> columns;
  std::vector<bool> taken(table.header().size());
  for (const std::string& name : names) {
    const std::size_t column = table.column(name);
    if (taken[column]) {
      throw InputError("{}: column '{}' would also stand for '{}'; give each its own column.",
                       table.path().string(), printable(table.header()[column]), printable(name));
    }
    taken[column] = true;
    columns.push_back(column);
  }
  return columns;
}

double read_value(const CsvReader& table, std::size_t column) {
  const double value = table.finite_number(column);
  if (std::abs(value) <= std::numeric_limits<float>::max()) return value;
  table.fail(column, fmt::format("{} is too large for float32; scale the column down.", value));
}

double read_index(const CsvReader& table, std::size_t column) {
  constexpr int kLargest = 1 << 24;  // Tables are kept as float32, which is exact up to here.
  const double value = table.finite_number(column);
  if (value >= 0 && value <= kLargest && value == std::floor(value)) return value;
  table.fail(column, fmt::format("an embedding takes whole numbers from 0 to {}, not {}.", kLargest,
                                 value));
}

double read_probability(const CsvReader& table, std::size_t column) {
  const double value = table.finite_number(column);
  if (value >= 0 && value <= 1) return value;
  table.fail(column, fmt::format("the loss bce takes two labels, or numbers from 0 to 1, not {}; "
                                 "for more classes use cross_entropy.",
                                 value));
}

std::string read_label(const CsvReader& table, std::size_t column) {
  constexpr std::array<std::string_view, 7> kMissing = {"",    "NA",   "N/A", "#N/A",
                                                        "NaN", "NULL", "nan"};
  const std::string_view cell = table.cell(column);
  if (std::ranges::find(kMissing, cell) != kMissing.end()) {
    table.fail(column, fmt::format("the label is {}; fill it in or remove the row.",
                                   cell.empty() ? "empty" : fmt::format("missing ('{}')", cell)));
  }
  return spelled_label(table, column);
}

ClassIndex::ClassIndex(const std::vector<std::string>& names) : names_(names) {
  for (std::size_t i = 0; i < names.size(); ++i) indices_.emplace(names[i], i);
}

std::optional<std::int64_t> ClassIndex::find(const CsvReader& table, std::size_t column) const {
  const auto found = indices_.find(spelled_label(table, column));
  return found == indices_.end() ? std::nullopt : std::optional(found->second);
}

std::int64_t ClassIndex::read(const CsvReader& table, std::size_t column) const {
  if (const auto index = find(table, column)) return *index;
  const std::string label = read_label(table, column);
  table.fail(column, printable(fmt::format("the model was not trained on a class '{}'; {}",
                                           shortened(label, 40),
                                           suggestion(label, {names_.begin(), names_.end()}))));
}

}  // namespace rung
