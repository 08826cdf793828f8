#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

#include "base/field.h"
#include "data/datasets/csv_sample.h"
#include "data/datasets/preprocessing.h"

namespace rung {

// Reads the targets of the training table and then of any other, and so comes to know the classes.
class TargetReader {
 public:
  // It fills in the classes of `preprocessing`, which must outlive it.
  explicit TargetReader(Preprocessing& preprocessing)
      : preprocessing_(&preprocessing), known_(preprocessing.class_names) {}

  // Whether any of the current row's targets is missing.
  bool is_missing(const CsvReader& table, std::span<const std::size_t> columns) const;
  // Throws InputError, naming the cell.
  double read(const CsvReader& table, std::size_t column);
  // Numbers the labels met so far in order, and renumbers `targets` to match. Throws FieldError, at
  // `field`, if there is only one.
  void settle_classes(std::span<float> targets, const Field& field);

 private:
  double learn_label(const CsvReader& table, std::size_t column);

  Preprocessing* preprocessing_;
  ClassIndex known_;
  std::map<std::string, std::size_t> seen_;       // Labels, with the order in which they came.
  std::map<std::string, std::string> spellings_;  // The same labels, by loose_spelling.
  bool only_probabilities_ = true;
  bool targets_are_probabilities_ = false;
};

}  // namespace rung
