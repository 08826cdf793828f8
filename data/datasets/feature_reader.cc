#include "data/datasets/feature_reader.h"

#include <cmath>

#include "base/text.h"
#include "data/datasets/column_error.h"
#include "data/datasets/csv_sample.h"

namespace rung {

FeatureReader::FeatureReader(const CsvReader& table, const std::vector<std::size_t>& columns,
                             const Preprocessing& preprocessing, NewCategories policy)
    : table_(&table), preprocessing_(&preprocessing), policy_(policy) {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Column& column = columns_.emplace_back(columns[i]);
    if (preprocessing.is_encoded()) column.encoding = preprocessing.encodings[i];
    for (const std::string& label : column.encoding.categories)
      column.indices.emplace(label, column.indices.size());
  }
}

void FeatureReader::read(std::vector<double>& values) {
  for (Column& column : columns_) values.push_back(read_cell(column));
}

double FeatureReader::read_cell(Column& column) {
  if (preprocessing_->integer_inputs) return read_index(*table_, column.place);
  if (!preprocessing_->is_encoded()) return read_value(*table_, column.place);
  const bool is_category = column.encoding.kind == ColumnEncoding::Kind::kCategory;
  const auto is_missing = is_category ? is_missing_label : is_missing_value;
  if (is_missing(*table_, column.place, preprocessing_->missing_words)) {
    ++column.missing;
    return NAN;
  }
  if (is_category) return read_category(column);
  return column.encoding.kind == ColumnEncoding::Kind::kDate ? read_date(column)
                                                             : read_value(*table_, column.place);
}

double FeatureReader::read_category(Column& column) {
  std::string label = read_label(*table_, column.place);
  if (const auto known = column.indices.find(label); known != column.indices.end())
    return static_cast<double>(known->second);
  if (policy_ == NewCategories::kAreLearnt) {
    const std::int64_t index = std::ssize(column.indices);
    column.indices.emplace(std::move(label), index);
    return static_cast<double>(index);
  }
  if (column.unknown++ == 0) column.first_unknown = std::move(label);
  return NAN;
}

double FeatureReader::read_date(Column& column) const {
  const std::string_view cell = table_->cell(column.place);
  std::optional<double> days = parse_date(cell, column.date_order);
  if (!days && !column.date_order) {
    // Each file may have been saved in another country, so what it shows itself goes first.
    column.date_order = table_->find_date_order(column.place);
    if (!column.date_order) column.date_order = column.encoding.date_order;
    days = parse_date(cell, column.date_order);
  }
  // Rounded as an ONNX graph gets it: today, to about three minutes.
  if (days) return static_cast<float>(*days);
  const std::string shown = excerpt(cell);
  if (!column.date_order && parse_date(cell, DateOrder::kDayFirst)) {
    throw ColumnError(
        "", table_->about_cell(
                table_->line(), column.place,
                fmt::format("'{}' does not show whether the day or the month comes first. Give "
                            "`rung predict` --date-order dmy or mdy; in a sweep file, give this "
                            "column the type date_dmy or date_mdy under train's `columns`.",
                            shown)));
  }
  table_->fail(column.place,
               fmt::format("'{}' is not a date{}; write it as in 2024-12-31.", shown,
                           !date_order_shown_by(cell)                  ? ""
                           : column.date_order == DateOrder::kDayFirst ? " with the day first"
                                                                       : " with the month first"));
}

std::vector<std::string> FeatureReader::categories(std::size_t feature) const {
  std::vector<std::string> labels(columns_[feature].indices.size());
  for (const auto& [label, index] : columns_[feature].indices) labels[index] = label;
  return labels;
}

std::vector<std::string> FeatureReader::surprises() const {
  std::vector<std::string> notes;
  for (const Column& column : columns_) {
    const std::string& name = table_->header()[column.place];
    if (column.unknown > 0) {
      notes.push_back(fmt::format(
          "column '{}' has {} with a category that the model does not know, such as '{}'; they "
          "count as missing.",
          name, counted(column.unknown, "cell"), shortened(column.first_unknown, 40)));
    }
    if (column.missing > 0 && !column.encoding.flagged) {
      notes.push_back(fmt::format("column '{}' has {}, which the model was not trained for.", name,
                                  counted(column.missing, "missing cell")));
    }
  }
  return notes;
}

}  // namespace rung
