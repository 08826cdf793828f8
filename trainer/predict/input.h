#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "data/datasets/preprocessing.h"
#include "data/tables/csv_layout.h"

namespace rung {

// Adjacent rows of the input, with values as Ensemble::predict takes them.
struct InputBlock {
  std::vector<double> values;
  // Empty if the input has no targets. NaN for a row whose target is missing or unknown.
  std::vector<double> targets;
  std::vector<std::string> ids;  // For each row, the cells that are carried through.
};

// The rows to predict for, in constant memory. Every failure is an InputError.
class PredictionInput {
 public:
  struct Options {
    Path file;                    // A table, or a .npy or IDX file.
    std::optional<Path> targets;  // An array to go with an array; a table may hold its own.
    CsvOptions csv;
    std::vector<std::int64_t> rows;  // Only these, which ascend from 0. None means all.
    std::vector<std::string> id_columns;
  };

  // Also checks that the file fits the models. Both arguments must outlive the result.
  static std::unique_ptr<PredictionInput> open(const Options& options,
                                               const Preprocessing& preprocessing);
  virtual ~PredictionInput() = default;

  // At most `rows` more; no values at the end.
  virtual InputBlock read(std::int64_t rows) = 0;
  // What the user should know of the rows so far.
  virtual std::vector<std::string> notes() const { return {}; }
};

}  // namespace rung
