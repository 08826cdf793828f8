#pragma once

#include <optional>
#include <vector>

#include "base/field.h"
#include "data/datasets/dataset.h"

namespace rung {

// The sweep file's trainer.loss, whose document must outlive this. Everything here throws
// FieldError.
struct LossSettings {
  enum class Kind { kCrossEntropy, kBce, kMse, kMae, kHuber };

  static LossSettings parse(const Field& loss);

  Task task() const;
  // What each row's loss is multiplied by, for each class; or nothing.
  std::vector<float> weights_for(const Preprocessing& data, const Subset& train) const;
  // What turns a loss on scaled targets into one in their own units.
  double unit(const Preprocessing& data) const;

  Kind kind = Kind::kCrossEntropy;
  double delta = 1;  // Where kHuber turns from square to linear.
  std::optional<Field> class_weights;
};

}  // namespace rung
