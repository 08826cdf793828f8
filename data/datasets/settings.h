#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "base/files.h"
#include "data/datasets/column_error.h"
#include "data/datasets/preprocessing.h"
#include "data/tables/csv_layout.h"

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
    } catch (const ColumnError& error) {
      throw ColumnError(error.pointer().empty() ? field.pointer() : error.pointer(), error.what());
    } catch (const FieldError&) {
      throw;
    } catch (const InputError& error) {
      field.fail(error.what());
    }
  }
};

// What the user has decided for one column. The rest is left to rung.
struct ColumnChoice {
  Field field;  // Its name is the column's.
  bool ignored = false;
  std::optional<ColumnEncoding::Kind> kind;
  std::optional<DateOrder> date_order;
  std::optional<double> fill;
  std::optional<bool> flagged;
};

// The files of one set: a table, or an array of inputs and one of targets.
struct DataSource {
  DataFile inputs;
  std::optional<DataFile> targets;  // Absent for a table.
  CsvOptions csv;
  std::vector<Field> target_columns;
  std::vector<Field> feature_columns;  // None means all the rest.
  std::vector<Field> ignored_columns;
  std::vector<ColumnChoice> column_choices;
  std::vector<std::string> missing_words;

  bool is_table() const { return !targets; }
};

// The rows for validation or testing: files, or else a count or a fraction of the training files'.
struct HeldOut {
  std::optional<DataSource> files;
  std::optional<std::int64_t> rows;
  double fraction = 0;
};

// The `data` section, whose document must outlive this.
struct DataSettings {
  // Reads no file. Paths are relative to `folder`. Throws FieldError.
  static DataSettings parse(const Field& data, const Path& folder);

  std::vector<Path> files() const;

  Field field;
  DataSource train;
  HeldOut validation{.fraction = 0.1};
  std::int64_t folds = 1;  // Above 1, they take the place of `validation`.
  HeldOut test;
  bool all_rows = false;  // Train on the validation and test rows too, and validate on none.
  std::optional<bool> stratify;
  std::optional<bool> standardize;
  std::optional<bool> scale_target;
  std::optional<std::int64_t> bins;
  std::optional<std::int64_t> samples_per_epoch;
};

}  // namespace rung
