#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/datasets/preprocessing.h"
#include "data/datasets/table_columns.h"

// What is learnt about one column from its raw values in the training rows.

namespace rung {

// Only so many of a column's categories, the commonest, are told apart.
inline constexpr std::size_t kMostCategories = 200;

struct FittedColumn {
  ColumnEncoding encoding;
  double mean = 0;
  double deviation = 1;
  double fill = 0;
  // For a category, the raw value that each of the old indices now has.
  std::vector<double> renumbering;

  std::string detail;                // For the report.
  std::optional<std::string> doubt;  // Completes "column 'NAME' ...".
};

// Why a model could learn nothing from the column, if that is so: "is an identifier".
std::optional<std::string> reason_to_leave_out(const std::string& name,
                                               const ColumnEncoding& encoding,
                                               std::span<const double> values);

// `encoding` has the kind, and every category that `values` may refer to. Throws FieldError if the
// user's choice does not suit the column.
FittedColumn fit_column(const Candidate& column, ColumnEncoding encoding,
                        std::span<const double> values, std::int64_t bins);

}  // namespace rung
