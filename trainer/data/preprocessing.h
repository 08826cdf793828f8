#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/json.h"

namespace rung {

// What the model predicts: for the losses cross_entropy, bce and mse.
enum class Task { kClasses, kBinary, kRegression };

// How files become a model's inputs and targets: the content of preprocessing.json.
struct Preprocessing {
  Task task = Task::kClasses;

  // Of one sample.
  std::vector<std::int64_t> input_shape;
  // The inputs are indices for an embedding, to be gathered as int64.
  bool integer_inputs = false;
  // Input bytes are divided by this: 255 for IDX.
  double byte_divisor = 1;
  // CSV only: the feature columns in order and, if they are standardised, their statistics.
  std::vector<std::string> columns;
  std::vector<double> mean;
  std::vector<double> deviation;

  // Of one sample: empty for kClasses, whose targets are int64 indices; otherwise that of the
  // model's output, with float targets.
  std::vector<std::int64_t> target_shape;
  // CSV only.
  std::vector<std::string> target_columns;
  // kClasses only.
  std::int64_t classes = 0;
  // The labels of a CSV's classes, by index; two or none for kBinary. None for arrays.
  std::vector<std::string> class_names;

  bool operator==(const Preprocessing&) const = default;

  // Writes whole rows of raw values as the model takes them. Value is float or double.
  template <typename Value>
  void standardize(std::span<const Value> raw, float* out) const;
  // The class's label, or its number if it has none.
  std::string class_name(std::int64_t index) const;

  Json to_json() const;
  // Throws FieldError.
  static Preprocessing from_json(const Json& json);
  // Throws InputError.
  static Preprocessing load(const Path& path);
};

}  // namespace rung
