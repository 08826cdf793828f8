#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "base/files.h"
#include "tables/csv_layout.h"
#include "trainer/data/subset.h"

namespace rung {

// A file that the sweep file names.
struct DataFile {
  Field field;
  Path path;

  // Returns what `read` does, blaming this file's line of the sweep file for an InputError.
  template <typename Read>
  auto blame(Read read) const {
    try {
      return read();
    } catch (const FieldError&) {
      throw;
    } catch (const InputError& error) {
      field.fail(error.what());
    }
  }
};

// The files of one set: a CSV, or an array of inputs and one of targets.
struct DataSource {
  DataFile inputs;
  std::optional<DataFile> targets;  // Absent for a CSV.
  CsvOptions csv;
  std::vector<Field> target_columns;
  std::vector<Field> feature_columns;  // None means all the rest.
  std::vector<Field> ignored_columns;

  bool is_csv() const { return !targets; }
};

// The `data` section, whose document must outlive this.
struct DataSettings {
  // Reads no file. Paths are relative to `folder`. Throws FieldError.
  static DataSettings parse(const Field& data, const Path& folder);

  std::vector<Path> files() const;

  struct Split {
    RowSelection train;
    RowSelection validation;
  };
  // Divides the training files' rows. With validation files, `train` is all of them.
  Split split(std::int64_t rows, std::uint64_t sweep_seed) const;

  Field field;
  DataSource train;
  std::optional<DataSource> validation;
  // Without validation files, the rows to hold out: a count, or else a fraction.
  std::optional<std::int64_t> validation_rows;
  double validation_fraction = 0.1;
  std::optional<bool> standardize;
  std::optional<std::int64_t> samples_per_epoch;
};

}  // namespace rung
