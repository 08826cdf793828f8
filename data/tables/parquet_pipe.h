#pragma once

#include <memory>

#include "base/files.h"
#include "base/process.h"

namespace rung {

// A Parquet file as a stream of CSV. Arrow is larger than all of rung, so it is the user's own: the
// pyarrow of the `python3` on PATH does the reading, in a process that ends with this object.
class ParquetPipe {
 public:
  // Null unless the file is a Parquet file. Throws InputError if there is no Python.
  static std::unique_ptr<ParquetPipe> open_if_parquet(const Path& file);
  explicit ParquetPipe(const Path& file);

  // What to open for the CSV, which has commas, decimal points and a header.
  Path csv() const;
  // Call it at the end of the CSV. Throws InputError if that is not the end of the table.
  void require_success() const;

 private:
  Path file_;
  Descriptor output_;
  Descriptor errors_;
  std::unique_ptr<Process> python_;
};

}  // namespace rung
