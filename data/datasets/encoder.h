#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "data/datasets/preprocessing.h"

namespace rung {

// One number of a model's input, as a function of one raw value x. Except in kFlag, a missing x is
// first replaced by its column's fill.
//
// Steep functions round x to float32 first. That is all that an ONNX graph is given, and the two
// would otherwise disagree by far more than rounding.
struct Feature {
  enum class Kind {
    kValue,     // (x - offset) / scale, held between low and high.
    kRamp,      // The same, of x as float32: how far it has come through one bin.
    kCategory,  // 1 if x is `offset`.
    kWave,      // sin((x as float32, modulo period) * scale + offset).
    kFlag,      // 1 if x is NaN, or is not from low to high.
  };

  Kind kind;
  std::size_t column;
  double offset = 0;
  double scale = 1;
  double low = -INFINITY;
  double high = INFINITY;
  double period = 0;
};

// The model's input, column by column. Empty if raw values are used as they are.
std::vector<Feature> features_of(const Preprocessing& preprocessing);

// Applies a Preprocessing. Immutable, so threads may share it.
class Encoder {
 public:
  explicit Encoder(const Preprocessing& preprocessing);

  // Writes whole rows of raw values as the model takes them. Value is float or double.
  template <typename Value>
  void encode(std::span<const Value> raw, float* out) const;

  // Whole rows: from the target's own units to the model's, and back.
  void scale_targets(std::span<float> targets) const;
  void unscale_outputs(std::span<float> outputs) const;

 private:
  std::vector<Feature> features_;
  std::vector<double> fill_;
  std::vector<double> target_mean_;
  std::vector<double> target_deviation_;
};

}  // namespace rung
