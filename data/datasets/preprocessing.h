#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "data/tables/dates.h"

namespace rung {

// What the model predicts: one of several classes, probabilities, or values.
enum class Task { kClasses, kBinary, kRegression };

// What one column of a table becomes. Its *raw value* is a number, the days since 1970 of a date,
// or the index of a category; or NaN for a cell that is missing, or is no known category.
struct ColumnEncoding {
  enum class Kind { kNumber, kCategory, kDate };

  Kind kind = Kind::kNumber;
  std::vector<std::string> categories;
  // Numbers and dates: the edges of the bins, ascending and exact in float32; or none.
  std::vector<double> edges;
  // Dates: the periods, in days, of the cycles in which the model is told their place.
  std::vector<double> cycles;
  // Dates: absent if the training file wrote none that depends on it.
  std::optional<DateOrder> date_order;
  // The model is told whether the cell was missing.
  bool flagged = false;

  bool operator==(const ColumnEncoding&) const = default;
};

// How files become a model's inputs and targets: the content of preprocessing.json.
struct Preprocessing {
  Task task = Task::kClasses;

  // Of one sample, as the model takes it.
  std::vector<std::int64_t> input_shape;
  // The inputs are indices for an embedding, to be gathered as int64.
  bool integer_inputs = false;
  // Input bytes are divided by this: 255 for IDX.
  double byte_divisor = 1;

  // Tables only: the feature columns in order. Each list below has an entry for each, or is empty
  // if the cells are used as they are, as by an embedding.
  std::vector<std::string> columns;
  std::vector<double> mean;
  std::vector<double> deviation;
  // What stands in for a missing number or date.
  std::vector<double> fill;
  std::vector<ColumnEncoding> encodings;
  // Standardised values are held within this distance of 0, unless it is 0.
  double clip = 0;
  // What the user says a missing cell may hold, beside the usual words.
  std::vector<std::string> missing_words;

  // Of one sample: empty for kClasses, whose targets are int64 indices; otherwise that of the
  // model's output, with float targets.
  std::vector<std::int64_t> target_shape;
  // Tables only.
  std::vector<std::string> target_columns;
  // kRegression only, and optional: the model predicts (target - mean) / deviation.
  std::vector<double> target_mean;
  std::vector<double> target_deviation;
  // kClasses only.
  std::int64_t classes = 0;
  // The labels of a table's classes, by index; two or none for kBinary. None for arrays.
  std::vector<std::string> class_names;

  bool operator==(const Preprocessing&) const = default;

  // Whether an Encoder stands between the raw values and the model.
  bool is_encoded() const { return !encodings.empty(); }
  // Of one sample, before it is encoded.
  std::vector<std::int64_t> raw_shape() const;
  // The number of values that the model gives for one sample.
  std::int64_t output_size() const;
  // The class's label, or its number if it has none.
  std::string class_name(std::int64_t index) const;

  Json to_json() const;
  // Throws FieldError.
  static Preprocessing from_json(const Json& json);
  // Throws InputError.
  static Preprocessing load(const Path& path);
};

}  // namespace rung
