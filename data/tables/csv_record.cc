#include "data/tables/csv_record.h"

#include <algorithm>
#include <array>
#include <utility>

namespace rung {
namespace {

bool is_beyond_ascii(char c) { return static_cast<unsigned char>(c) >= 0x80; }

std::string_view without_padding(std::string_view cell) {
  const auto visible = [](char c) { return c > ' ' && !is_beyond_ascii(c); };
  if (cell.empty() || (visible(cell.front()) && visible(cell.back()))) return cell;
  // The last three come with pasted web pages, joined files and DOS's end-of-file mark.
  constexpr std::array<std::string_view, 6> kPadding = {" ",      "\t",     "\u00A0",
                                                        "\u200B", "\uFEFF", "\x1A"};
  for (std::size_t before = 0; before != cell.size();) {
    before = cell.size();
    for (const std::string_view pad : kPadding) {
      while (cell.starts_with(pad)) cell.remove_prefix(pad.size());
      while (cell.ends_with(pad)) cell.remove_suffix(pad.size());
    }
  }
  return cell;
}

// Unquotes the cell whose opening quote is at `at`. Returns the place after its closing quote, or
// npos.
std::size_t take_quoted(std::string_view text, std::size_t at, std::string& cell) {
  for (++at; at < text.size(); ++at) {
    const bool doubled = text[at] == '"' && at + 1 < text.size() && text[at + 1] == '"';
    if (text[at] == '"' && !doubled) return at + 1;
    if (doubled || text.substr(at, 2) == "\r\n") ++at;
    cell += text[at] == '\r' ? '\n' : text[at];
  }
  return std::string_view::npos;
}

}  // namespace

void CsvRecord::add_cell(std::string_view cell) {
  text_ += without_padding(cell);
  if (text_.size() > (ends_.empty() ? 0 : ends_.back())) width_ = ends_.size() + 1;
  ends_.push_back(text_.size());
}

std::size_t CsvRecord::parse(std::string_view text, char delimiter, bool is_last) {
  text_.clear();
  ends_.clear();
  width_ = 0;
  lines_ = 1;
  const auto cell_end = [&](std::size_t at) {
    while (at < text.size() && text[at] != delimiter && text[at] != '\n' && text[at] != '\r') ++at;
    return at;
  };
  for (std::size_t at = 0;; ++at) {
    while (at < text.size() && text[at] == ' ') ++at;
    if (at < text.size() && text[at] == '"') {
      std::string cell;
      const std::size_t closed = take_quoted(text, at, cell);
      if (closed == std::string_view::npos) return 0;
      lines_ += std::ranges::count(cell, '\n');
      at = cell_end(closed);
      add_cell(cell.append(text.substr(closed, at - closed)));
    } else {
      const std::size_t begin = std::exchange(at, cell_end(at));
      add_cell(text.substr(begin, at - begin));
    }
    if (at == text.size()) return is_last ? at : 0;
    if (text[at] == delimiter) continue;
    if (text[at] == '\r' && at + 1 == text.size() && !is_last) return 0;
    return at + (text.substr(at, 2) == "\r\n" ? 2 : 1);
  }
}

bool CsvRecord::has_cells_of(const CsvRecord& other) const {
  return text_ == other.text_ && width_ == other.width_ &&
         std::equal(ends_.begin(), ends_.begin() + width_, other.ends_.begin());
}

}  // namespace rung
