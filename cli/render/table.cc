#include "cli/render/table.h"

#include <algorithm>

#include "base/text.h"

namespace rung::cli {

void Table::add(std::vector<std::string> row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  for (std::size_t i = 0; i < row.size(); ++i) {
    std::ranges::replace_if(row[i], [](char c) { return c == '\n' || c == '\t'; }, ' ');
    row[i] = printable(row[i]);
    widths_[i] = std::max(widths_[i], character_count(row[i]));
  }
  rows_.push_back(std::move(row));
}

std::string Table::render() const {
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i] + std::string(widths_[i] - character_count(row[i]) + 2, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace rung::cli
