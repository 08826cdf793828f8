#pragma once

#include <cstdint>
#include <vector>

#include "data/datasets/report.h"
#include "data/datasets/split.h"
#include "data/datasets/table_columns.h"

namespace rung {

// The rows of a table that have a target, end to end.
struct RawTable {
  std::vector<double> inputs;
  std::vector<float> targets;
  std::int64_t rows = 0;
  std::vector<std::int64_t> skipped;  // The file's other rows.
};

// Completes the inputs' part of `preprocessing` from `rows` alone. It comes with the `candidates`
// as its columns, with their kinds and all their categories. Useless columns
// and categories are taken out of both it and `table`. Throws FieldError.
void fit_table(const DataSettings& settings, const std::vector<Candidate>& candidates,
               const RowSelection& rows, RawTable& table, Preprocessing& preprocessing,
               TableReport& report);

}  // namespace rung
