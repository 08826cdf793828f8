#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/input_stream.h"
#include "data/datasets/array.h"

namespace rung {

// A .npy or IDX file, gzipped or not, told apart by content. Every failure is an InputError.
class ArrayFile {
 public:
  // Reads only the header. Refuses an array without rows or with empty rows.
  explicit ArrayFile(const Path& path);

  // Whether a regular file starts as one of the two formats does.
  static bool recognizes(const Path& path);

  const Array::Layout& layout() const { return layout_; }
  bool is_idx() const { return is_idx_; }

  // The whole array: mapped if the file is not gzipped, so it may exceed memory and processes share
  // it; otherwise inflated into memory. Call it once, and instead of `next_rows`.
  Array load();

  // The next rows, at most `count`, or nothing at the end. Memory does not grow with the file,
  // unless it is both gzipped and column-major.
  std::optional<Array> next_rows(std::int64_t count);

 private:
  void read_npy_header();
  void read_idx_header();
  void read_header_bytes(std::size_t count);
  std::uint64_t bytes_of(std::int64_t rows) const;
  Array read_rows(std::int64_t count);
  [[noreturn]] void fail_truncated() const;

  InputStream stream_;
  std::string header_;
  Array::Layout layout_;
  bool is_idx_ = false;
  std::int64_t rows_read_ = 0;
  std::optional<Array> whole_;  // Column-major rows cannot be read in order.
};

// What precedes the values in a .npy file of float32. Its length does not depend on the number of
// rows, so a writer can go back and correct that.
std::string npy_header(std::int64_t rows, std::span<const std::int64_t> row_shape);

}  // namespace rung
