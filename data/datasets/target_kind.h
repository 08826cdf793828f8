#pragma once

#include <cstdint>

#include "data/datasets/column_survey.h"

// Whether a table's target is to be taken for classes or for numbers.

namespace rung {

// Text is labels, and so are a few whole numbers, or a count from 0 or 1 whose values come about
// equally often. `rows` is how many the survey has seen.
bool holds_labels(const ColumnSurvey& target, std::int64_t rows);

// For a sweep file that names no loss. Throws FieldError if the target's values leave it open.
Task task_of_table(const DataSource& source);

}  // namespace rung
