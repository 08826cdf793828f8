#pragma once

#include <string>
#include <vector>

namespace rung::cli {

// Aligned columns for a terminal. Cells may hold any text: control characters are escaped.
class Table {
 public:
  explicit Table(std::vector<std::string> headings) { add(std::move(headings)); }

  void add(std::vector<std::string> row);
  // One line per row, each ending in a newline.
  std::string render() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::size_t> widths_;
};

}  // namespace rung::cli
