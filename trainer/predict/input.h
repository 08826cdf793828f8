#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/files.h"
#include "trainer/data/preprocessing.h"

namespace rung {

// Adjacent rows of the input, with values as Ensemble::predict takes them.
struct InputBlock {
  std::vector<double> values;
  // Empty if the input has no targets. NaN for a row whose target is missing or unknown.
  std::vector<double> targets;
};

// The rows to predict for, in constant memory. Every failure is an InputError.
class PredictionInput {
 public:
  // Opens a CSV, .npy or IDX file and checks that it fits the models. `targets` is an array to go
  // with an array; a CSV may hold its own. `preprocessing` must outlive the result.
  static std::unique_ptr<PredictionInput> open(const Path& file, const std::optional<Path>& targets,
                                               const Preprocessing& preprocessing);
  virtual ~PredictionInput() = default;

  // At most `rows` more; no values at the end.
  virtual InputBlock read(std::int64_t rows) = 0;
};

}  // namespace rung
