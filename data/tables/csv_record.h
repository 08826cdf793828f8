#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rung {

// One row of delimited UTF-8, split into cells. CsvReader is the way to read files.
class CsvRecord {
 public:
  // Takes the row at the front of `text` and returns its length, line break included. Returns 0 if
  // the row may go on beyond `text`; with `is_last`, that means that a quote is never closed.
  std::size_t parse(std::string_view text, char delimiter, bool is_last);

  // The number of cells up to the last that is not empty.
  std::size_t width() const { return width_; }
  // The number of cells, empty ones included.
  std::size_t size() const { return ends_.size(); }
  // Unquoted and trimmed; empty beyond the row's end.
  std::string_view operator[](std::size_t column) const {
    if (column >= width_) return {};
    const std::size_t begin = column == 0 ? 0 : ends_[column - 1];
    return {text_.data() + begin, ends_[column] - begin};
  }
  // How many lines the row covers.
  std::int64_t lines() const { return lines_; }

  bool has_cells_of(const CsvRecord& other) const;

 private:
  void add_cell(std::string_view cell);

  std::string text_;  // The cells, end to end.
  std::vector<std::size_t> ends_;
  std::size_t width_ = 0;
  std::int64_t lines_ = 0;
};

}  // namespace rung
