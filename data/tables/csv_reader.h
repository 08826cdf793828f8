#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "base/input_stream.h"
#include "base/text_decoder.h"
#include "data/tables/csv_layout.h"
#include "data/tables/csv_record.h"
#include "data/tables/parquet_pipe.h"

namespace rung {

// Reads a table with a header row by row, in constant memory, from a file or pipe, gzipped or not.
// A Parquet file is read as the CSV that ParquetPipe makes of it.
//
// It takes files as people save them: in any encoding that TextDecoder is told of; any line ending;
// commas, semicolons, tabs or bars; quotes; decimal commas; padding; empty rows; a title above the
// header, and the header repeated. A row may be 16 MiB long. Every failure is an InputError that
// names the file and, where there is one, the row (as an editor numbers its lines) and the column.
//
//   CsvReader table(path);
//   const std::size_t loss = table.column("loss");
//   while (table.next()) use(table.number(loss));
class CsvReader {
 public:
  explicit CsvReader(const Path& path, const CsvOptions& options = {});

  const Path& path() const { return path_; }
  // The columns' names, some of which may be empty.
  const std::vector<std::string>& header() const { return names_; }

  // The column of exactly that name, or failing that of the same folded_column_name. Both throw if
  // there are two; `column` also if there is none.
  std::optional<std::size_t> find_column(std::string_view name) const;
  std::size_t column(std::string_view name) const;

  // Moves to the next row that is not empty; false at the end.
  bool next();
  // The line on which the current row starts, from 1. In a Parquet file, the row's number.
  std::int64_t line() const { return line_; }

  // Trimmed UTF-8, valid until `next`.
  std::string_view cell(std::size_t column) const { return row_[column]; }
  // Absent if the cell is empty or text. "nan" and "inf" are numbers.
  std::optional<double> try_number(std::size_t column) const {
    return try_number(column, cell(column));
  }
  // The same for `text`, which is what remains of that cell.
  std::optional<double> try_number(std::size_t column, std::string_view text) const;
  // As try_number, but throws instead.
  double number(std::size_t column) const;
  double finite_number(std::size_t column) const;

  // Whether the column has the day or the month first: as the options say, or else as its first
  // date shows that can be read in only one way. For that it reads the file again, or of a pipe
  // only looks at the current row.
  std::optional<DateOrder> find_date_order(std::size_t column) const;

  // "FILE: row R, column 'NAME': MESSAGE".
  std::string about_cell(std::int64_t line, std::size_t column, std::string_view message) const;
  [[noreturn]] void fail(std::size_t column, std::string_view message) const {
    throw InputError(about_cell(line_, column, message));
  }

 private:
  void read_more();
  bool read_record();

  Path path_;
  CsvOptions options_;
  std::unique_ptr<ParquetPipe> parquet_;
  InputStream stream_;
  TextDecoder decoder_;
  std::string undecoded_;
  std::string buffer_;
  std::size_t position_ = 0;
  bool at_end_ = false;

  CsvLayout layout_;
  CsvRecord header_;
  std::vector<std::string> names_;
  std::vector<std::string> folded_names_;
  CsvRecord row_;
  std::int64_t line_ = 0;
  std::int64_t next_line_;
};

}  // namespace rung
