#pragma once

#include <optional>

#include "data/datasets/dataset.h"
#include "rung/trial.h"

namespace rung {

struct Recipe;

// Trains what a sweep file's `trainer` section describes, keeping the data from trial to trial.
class BuiltinTrainer {
 public:
  void train(Trial& trial);

 private:
  const Dataset& data_for(const Trial& trial, const Recipe& recipe);

  std::optional<Dataset> data_;
  Json data_identity_;
};

}  // namespace rung
