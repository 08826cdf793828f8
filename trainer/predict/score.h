#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/json.h"
#include "data/datasets/preprocessing.h"
#include "rung/ensemble.h"

namespace rung {

// How well an ensemble and each of its members do, over many blocks of rows.
class Scores {
 public:
  Scores(const Preprocessing& preprocessing, const Ensemble& ensemble);

  // Leaves out the rows whose target is not one that the models could predict.
  void add(const Prediction& prediction, std::span<const double> targets);

  // {rows, ensemble: {loss, accuracy}, members: [{trial, loss, accuracy}...]}. Regression has no
  // accuracy, and without rows there is only `rows`. Models of a table also get overall_metrics,
  // as long as the outputs that must be kept for those are few enough.
  Json to_json() const;

 private:
  struct Sums {
    double loss = 0;
    double hits = 0;
    std::vector<float> outputs;
  };

  bool is_scorable(double target) const;
  void add_row(Sums& sums, const float* outputs, std::span<const double> target) const;
  Json means_of(const Sums& sums) const;

  Task task_;
  std::int64_t outputs_;
  std::int64_t targets_;  // For each row.
  std::vector<std::int64_t> trials_;
  std::int64_t rows_ = 0;
  bool keeps_rows_;
  std::vector<float> kept_targets_;
  Sums ensemble_;
  std::vector<Sums> members_;
};

}  // namespace rung
