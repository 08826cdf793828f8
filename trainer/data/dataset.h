#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "base/files.h"
#include "trainer/data/preprocessing.h"
#include "trainer/data/subset.h"

namespace rung {

struct DatasetOptions {
  Task task = Task::kClasses;
  // Decides which rows are held out for validation.
  std::uint64_t sweep_seed = 0;
  // What relative paths start from: the sweep file's folder.
  Path folder;
  // The model starts with an embedding, so inputs must be whole numbers and are never scaled.
  bool integer_inputs = false;
  // That of the weights which training starts from, to be applied instead of fitting another.
  std::optional<Preprocessing> reuse;
};

// The data of a sweep. It is immutable and depends on no trial, so a process loads it once.
struct Dataset {
  // `data` is the sweep file's trainer.data. Throws FieldError, also for a fault inside a file.
  static Dataset load(const Field& data, const DatasetOptions& options);

  // "1617 training and 180 validation rows, 64 features, 10 classes".
  std::string summary() const;

  Subset train;
  Subset validation;
  // Also gives the shapes, and the number of classes.
  Preprocessing preprocessing;
  // train.size(), unless the sweep file says otherwise.
  std::int64_t samples_per_epoch = 0;
  // With integer_inputs: the largest, so an embedding needs one entry more than this.
  std::int64_t largest_input = 0;
  // Every file that was read.
  std::vector<Path> files;
};

}  // namespace rung
