#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tables/csv_reader.h"

namespace rung {

// How training and prediction alike read a sample from the current row of a CSV. Every failure is
// an InputError that names the row and the column.

std::vector<std::size_t> columns_named(const CsvReader& table,
                                       const std::vector<std::string>& names);

// A number that float32 can hold.
double read_value(const CsvReader& table, std::size_t column);
// An index for an embedding.
double read_index(const CsvReader& table, std::size_t column);
// A number from 0 to 1.
double read_probability(const CsvReader& table, std::size_t column);

// A class's label. Numbers have one spelling, so that 1, 1.0 and 1,0 are one class.
std::string read_label(const CsvReader& table, std::size_t column);

// Turns labels into the indices of known classes.
class ClassIndex {
 public:
  explicit ClassIndex(const std::vector<std::string>& names);

  // Absent, where `read` throws, if the label is missing or unknown.
  std::optional<std::int64_t> find(const CsvReader& table, std::size_t column) const;
  std::int64_t read(const CsvReader& table, std::size_t column) const;

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::int64_t> indices_;
};

}  // namespace rung
