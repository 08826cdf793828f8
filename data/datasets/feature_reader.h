#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/datasets/preprocessing.h"
#include "data/tables/csv_reader.h"

namespace rung {

// Reads the raw values (see ColumnEncoding) of a table's rows, for training and prediction alike.
// Every failure is an InputError that names the row and the column.
class FeatureReader {
 public:
  enum class NewCategories { kAreMissing, kAreLearnt };

  // `columns` are the table's, in the model's order. Both references must outlive this.
  FeatureReader(const CsvReader& table, const std::vector<std::size_t>& columns,
                const Preprocessing& preprocessing, NewCategories policy);

  // Appends those of the table's current row.
  void read(std::vector<double>& values);

  // By index: the known ones, and then those that were learnt.
  std::vector<std::string> categories(std::size_t feature) const;
  // Of the cells so far, those that training had not prepared the model for.
  std::vector<std::string> surprises() const;

 private:
  struct Column {
    std::size_t place;
    ColumnEncoding encoding;
    std::unordered_map<std::string, std::int64_t> indices;
    std::int64_t missing = 0;
    std::int64_t unknown = 0;
    std::string first_unknown;
    std::optional<DateOrder> date_order;  // This table's, once a cell has depended on it.
  };

  double read_category(Column& column);
  double read_date(Column& column) const;
  double read_cell(Column& column);

  const CsvReader* table_;
  const Preprocessing* preprocessing_;
  NewCategories policy_;
  std::vector<Column> columns_;
};

}  // namespace rung
