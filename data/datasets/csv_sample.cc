#include "data/datasets/csv_sample.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "base/errors.h"
#include "base/text.h"
#include "data/tables/csv_number.h"

namespace rung {
namespace {

std::optional<double> number_beside_sign(const CsvReader& table, std::size_t column,
                                         std::string_view text) {
  for (const std::string_view sign : kAmountSigns) {
    const std::size_t at = text.find(sign);
    if (at == std::string_view::npos) continue;
    std::string_view before = text.substr(0, at), after = text.substr(at + sign.size());
    if (!before.empty() && before != "-" && !after.empty()) break;
    for (const std::string_view space : {" ", "\u00A0"}) {
      if (before.ends_with(space)) before.remove_suffix(space.size());
      if (after.starts_with(space)) after.remove_prefix(space.size());
    }
    return table.try_number(column, std::string(before).append(after));
  }
  return std::nullopt;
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

bool is_missing_label(const CsvReader& table, std::size_t column,
                      std::span<const std::string> words) {
  const std::string_view cell = table.cell(column);
  if (std::ranges::find(kNoLabel, cell) != kNoLabel.end()) return true;
  return !words.empty() && (std::ranges::count(words, cell) > 0 ||
                            std::ranges::count(words, read_label(table, column)) > 0);
}

bool is_missing_value(const CsvReader& table, std::size_t column,
                      std::span<const std::string> words) {
  const std::string_view cell = table.cell(column);
  if (words.empty() && !cell.empty() && cell.back() >= '0' && cell.back() <= '9') return false;
  return std::ranges::find(kNoValue, cell) != kNoValue.end() ||
         is_missing_label(table, column, words);
}

std::optional<double> try_amount(const CsvReader& table, std::size_t column) {
  if (const auto bare = table.try_number(column)) return bare;
  const std::string_view cell = table.cell(column);
  // As accountants write a negative amount.
  const bool is_bracketed = cell.starts_with('(') && cell.ends_with(')');
  if (!is_bracketed && !cell.ends_with('-')) return number_beside_sign(table, column, cell);
  const std::string_view size =
      is_bracketed ? cell.substr(1, cell.size() - 2) : cell.substr(0, cell.size() - 1);
  auto amount = table.try_number(column, size);
  if (!amount) amount = number_beside_sign(table, column, size);
  return amount && *amount >= 0 ? std::optional(-*amount) : std::nullopt;
}

double read_value(const CsvReader& table, std::size_t column) {
  const auto amount = try_amount(table, column);
  const double value = amount && std::isfinite(*amount) ? *amount : table.finite_number(column);
  if (std::abs(value) <= std::numeric_limits<float>::max()) return value;
  table.fail(column, fmt::format("{} is too large for float32; scale the column down.", value));
}

double read_index(const CsvReader& table, std::size_t column) {
  constexpr int kLargest = 1 << 24;  // Tables are kept as float32, which is exact up to here.
  const double value = table.try_number(column).value_or(NAN);
  if (value >= 0 && value <= kLargest && value == std::floor(value)) return value;
  table.fail(column, fmt::format("an embedding takes whole numbers from 0 to {}, not '{}'. A model "
                                 "without one takes text and missing cells too.",
                                 kLargest, excerpt(table.cell(column))));
}

double read_probability(const CsvReader& table, std::size_t column) {
  const double value = table.finite_number(column);
  if (value >= 0 && value <= 1) return value;
  table.fail(column, fmt::format("the loss bce takes two labels, or numbers from 0 to 1, not {}; "
                                 "for more classes use cross_entropy.",
                                 value));
}

std::string read_label(const CsvReader& table, std::size_t column) {
  const std::string_view cell = table.cell(column);
  if (cell.find_first_of("0123456789") == std::string_view::npos) return std::string(cell);
  // Longer numbers, such as product codes, would lose digits.
  const auto number = table.try_number(column);
  return number && std::abs(*number) < 1e15 ? fmt::format("{}", *number + 0.0) : std::string(cell);
}

bool label_precedes(const std::string& a, const std::string& b) {
  const auto key = [](const std::string& label) {
    const double number = parse_csv_number(label, '.').value_or(INFINITY);
    return std::pair(std::isnan(number) ? INFINITY : number, std::string_view(label));
  };
  return key(a) < key(b);
}

std::string loose_spelling(const std::string& label) {
  if (label.size() <= 2) return label;
  std::string loose;
  for (const unsigned char c : label) {
    if (std::isspace(c) == 0) loose += static_cast<char>(std::tolower(c));
    if (loose.ends_with("\u00A0")) loose.resize(loose.size() - 2);
  }
  if (loose.ends_with('.')) loose.pop_back();
  return loose;
}

ClassIndex::ClassIndex(const std::vector<std::string>& names) : names_(names) {
  for (std::size_t i = 0; i < names.size(); ++i) indices_.emplace(names[i], i);
}

std::optional<std::int64_t> ClassIndex::find(const CsvReader& table, std::size_t column) const {
  const auto found = indices_.find(read_label(table, column));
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
