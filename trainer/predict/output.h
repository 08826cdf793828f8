#pragma once

#include <memory>

#include "base/files.h"
#include "data/datasets/preprocessing.h"
#include "rung/ensemble.h"

namespace rung {

// Where predictions go. Files appear whole, on commit, or not at all.
class PredictionOutput {
 public:
  struct Options {
    Path file;  // A .npy file if it is named so, and otherwise a CSV.
    bool with_members = false;
    std::vector<std::string> id_columns;  // For a CSV only.
  };

  // `ensemble` and `preprocessing` must outlive the result.
  static std::unique_ptr<PredictionOutput> open(const Options& options, const Ensemble& ensemble,
                                                const Preprocessing& preprocessing);
  virtual ~PredictionOutput() = default;

  // `ids` has a cell of each id column for each row.
  virtual void write(const Prediction& prediction, std::span<const std::string> ids) = 0;
  virtual void commit() = 0;
};

}  // namespace rung
