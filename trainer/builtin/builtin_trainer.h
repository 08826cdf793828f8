#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "data/datasets/dataset.h"
#include "rung/trial.h"
#include "trainer/builtin/sources.h"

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
  std::map<std::pair<const Dataset::Fold*, std::string>, Sources> sources_;  // By fold and device.
};

}  // namespace rung
