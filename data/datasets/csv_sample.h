#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/tables/csv_reader.h"

namespace rung {

// What a missing cell holds; and what it may also hold among numbers and dates.
inline constexpr auto kNoLabel =
    std::to_array<std::string_view>({"", "NA", "N/A", "#N/A", "NaN", "NULL", "nan"});
inline constexpr auto kNoValue = std::to_array<std::string_view>(
    {"na", "n/a", "<NA>", "NAN", "-nan", "NaT", "null", "Null", "None", "none", "\\N", "?", "-"});
// The signs that may stand beside a number.
inline constexpr auto kAmountSigns =
    std::to_array<std::string_view>({"$", "\u20AC", "\u00A3", "\u00A5", "%"});

// How training and prediction alike read a sample from the current row of a CSV. Every failure is
// an InputError that names the row and the column.

std::vector<std::size_t> columns_named(const CsvReader& table,
                                       const std::vector<std::string>& names);

// Whether a cell that should hold a class or a category says that it has none: it is empty, or is a
// word such as NA, or one of the user's `words`.
bool is_missing_label(const CsvReader& table, std::size_t column,
                      std::span<const std::string> words);
// The same for a number or a date, where words such as None and ? can mean nothing else.
bool is_missing_value(const CsvReader& table, std::size_t column,
                      std::span<const std::string> words);

// The number in a cell, which may have a sign of currency or percent.
std::optional<double> try_amount(const CsvReader& table, std::size_t column);
// Such a number, which float32 can hold.
double read_value(const CsvReader& table, std::size_t column);
// An index for an embedding.
double read_index(const CsvReader& table, std::size_t column);
// A number from 0 to 1.
double read_probability(const CsvReader& table, std::size_t column);

// The label of a class or a category. Numbers have one spelling, so that 1, 1.0 and 1,0 are one.
std::string read_label(const CsvReader& table, std::size_t column);
// Numbers in order of value, then text.
bool label_precedes(const std::string& a, const std::string& b);
// What is left of a label without the slips of typing: case, spacing and a final full stop. Short
// labels, such as letters and genotypes, may really differ by case alone.
std::string loose_spelling(const std::string& label);

// Turns labels into the indices of known classes.
class ClassIndex {
 public:
  explicit ClassIndex(const std::vector<std::string>& names);

  // Absent, where `read` throws, if the label is unknown.
  std::optional<std::int64_t> find(const CsvReader& table, std::size_t column) const;
  std::int64_t read(const CsvReader& table, std::size_t column) const;

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::int64_t> indices_;
};

}  // namespace rung
