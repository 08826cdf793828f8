#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "base/files.h"
#include "data/datasets/preprocessing.h"
#include "data/datasets/report.h"
#include "data/datasets/subset.h"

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
  // No loss was named, so a table whose target is a measurement gets kRegression in place of
  // `task`.
  bool task_is_open = false;
};

// Where the rows are that training neither learns from nor looks at.
struct TestSet {
  std::int64_t size = 0;
  Path inputs;
  std::optional<Path> targets;  // For arrays.
  CsvOptions csv;
  std::vector<std::int64_t> rows;  // Of the files, ascending from 0. None means all.
};

// The data of a sweep. It is immutable and depends on no trial, so a process loads it once.
struct Dataset {
  struct Fold {
    Subset train;
    Subset validation;  // Empty if the settings say to train on all rows.
  };

  // `data` is the sweep file's trainer.data. Throws FieldError, also for a fault inside a file.
  static Dataset load(const Field& data, DatasetOptions options);

  // The rows for one of a configuration's repeats.
  const Fold& fold(int repeat) const { return folds[repeat % folds.size()]; }
  // "1617 training and 180 validation rows, 64 features, 10 classes".
  std::string summary() const;

  std::vector<Fold> folds;  // One or more.
  std::optional<TestSet> test;
  bool is_stratified = false;
  // Also gives the shapes, and the number of classes.
  Preprocessing preprocessing;
  std::optional<std::int64_t> samples_per_epoch;
  // With integer_inputs: the largest, so an embedding needs one entry more than this.
  std::int64_t largest_input = 0;
  // Every file that was read.
  std::vector<Path> files;
  TableReport report;  // Empty for arrays.
};

}  // namespace rung
