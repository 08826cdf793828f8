#include "data/tables/csv_reader.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "data/tables/csv_number.h"

namespace rung {
namespace {

constexpr std::size_t kCsvBlockBytes = 1 << 20;
constexpr std::size_t kLongestCsvRow = 16 << 20;

// The one place in `names` that holds `name`.
std::optional<std::size_t> sole_place(const std::vector<std::string>& names, std::string_view name,
                                      const Path& path) {
  const auto first = std::ranges::find(names, name);
  if (first == names.end()) return std::nullopt;
  if (const auto second = std::find(first + 1, names.end(), name); second != names.end()) {
    throw InputError("{}: columns {} and {} are both named '{}'; rename one.", path.string(),
                     first - names.begin() + 1, second - names.begin() + 1, excerpt(name));
  }
  return first - names.begin();
}

}  // namespace

CsvReader::CsvReader(const Path& path, const CsvOptions& options)
    : path_(path),
      options_(options),
      parquet_(ParquetPipe::open_if_parquet(path)),
      stream_(parquet_ ? parquet_->csv() : path),
      decoder_(options.encoding),
      next_line_(parquet_ ? 0 : 1) {
  stream_.append_to(undecoded_, 4);
  if (undecoded_ == "PK\x03\x04" || undecoded_ == "\xD0\xCF\x11\xE0")
    throw InputError("{} is a workbook or a zip archive; save the table as CSV.", path.string());
  // Very wide tables need more than one block to show a few rows.
  constexpr std::int64_t kFewRows = 8;
  do {
    read_more();
  } while (!at_end_ && buffer_.size() < kLongestCsvRow && count_line_breaks(buffer_) < kFewRows);

  layout_ =
      parquet_ ? CsvLayout{.decimal_mark = '.'} : detect_csv_layout(buffer_, at_end_, options);
  for (std::size_t row = 0; row <= layout_.rows_above_header; ++row) {
    if (!read_record()) throw InputError("{} is empty; it needs a header and rows.", path.string());
  }
  header_ = row_;
  for (std::size_t column = 0; column < header_.width(); ++column) {
    names_.emplace_back(header_[column]);
    folded_names_.push_back(folded_column_name(header_[column]));
  }
}

void CsvReader::read_more() {
  buffer_.erase(0, std::exchange(position_, 0));
  at_end_ = stream_.append_to(undecoded_, kCsvBlockBytes) < kCsvBlockBytes;
  if (at_end_ && parquet_) parquet_->require_success();
  const bool is_decoded = decoder_.decode(undecoded_, at_end_, buffer_);
  // Zeros before the header is known give away binary files, and UTF-16 without its mark.
  const std::size_t zero = names_.empty() ? buffer_.find('\0') : std::string::npos;
  if (is_decoded && zero == std::string::npos) return;
  std::string fault = zero == std::string::npos ? "" : "has a zero byte, so it ";
  fault += "is not text in UTF-8";
  if (!options_.encoding.empty()) fault += ", nor is the whole file in " + options_.encoding;
  throw InputError(
      "{}: line {} {}; save the table as CSV in UTF-8, or name its encoding, as in --encoding "
      "windows-1252, or in a sweep file `encoding: windows-1252` beside `csv`.",
      path().string(), next_line_ + count_line_breaks(std::string_view(buffer_).substr(0, zero)),
      fault);
}

bool CsvReader::read_record() {
  line_ = next_line_;
  while (true) {
    const std::string_view rest = std::string_view(buffer_).substr(position_);
    if (rest.empty() && at_end_) return false;
    if (const std::size_t length = row_.parse(rest, layout_.delimiter, at_end_)) {
      position_ += length;
      next_line_ += parquet_ ? 1 : row_.lines();
      return true;
    }
    if (at_end_) {
      throw InputError("{}: row {} opens a quote that is never closed; close or remove it.",
                       path().string(), line_);
    }
    if (rest.size() > kLongestCsvRow) {
      throw InputError("{}: row {} is longer than the limit of {}; is a quote left open?",
                       path().string(), line_, format_bytes(kLongestCsvRow));
    }
    read_more();
  }
}

bool CsvReader::next() {
  if (parquet_) return read_record();
  do {
    if (!read_record()) return false;
    // A header of numbers, such as 0,1, may also be an honest row.
  } while (row_.width() == 0 || (row_.has_cells_of(header_) && !try_number(row_.width() - 1)));
  if (row_.width() > names_.size()) {
    throw InputError(
        "{}: row {} has {}, but the header names {}; put quotes around cells that "
        "hold a '{}', and name every column.",
        path().string(), line_, counted(row_.width(), "cell"), names_.size(), layout_.delimiter);
  }
  return true;
}

std::optional<std::size_t> CsvReader::find_column(std::string_view name) const {
  if (const auto exact = sole_place(names_, name, path())) return exact;
  return sole_place(folded_names_, folded_column_name(name), path());
}

std::size_t CsvReader::column(std::string_view name) const {
  if (const auto found = find_column(name)) return *found;
  const bool headless = std::ranges::all_of(
      names_, [](const std::string& cell) { return parse_csv_number(cell, '.').has_value(); });
  throw InputError("{} has no column '{}'; {}", path().string(), excerpt(name),
                   headless ? "its first row holds numbers, so add a row of names above it."
                            : printable(suggestion(name, {names_.begin(), names_.end()})));
}

std::optional<double> CsvReader::try_number(std::size_t column, std::string_view text) const {
  const char mark = layout_.decimal_mark.value_or('.');
  const auto value = parse_csv_number(text, mark);
  if (value && (layout_.decimal_mark || text.find_first_of(".,") == std::string_view::npos)) {
    return value;
  }
  const auto otherwise = parse_csv_number(text, mark == '.' ? ',' : '.');
  if (value && otherwise && *value != *otherwise) {
    fail(column, fmt::format("'{}' could be {} or {}; save the numbers with a decimal point and no "
                             "thousands separator, between commas.",
                             text, *value, *otherwise));
  }
  return value ? value : otherwise;
}

double CsvReader::number(std::size_t column) const {
  if (const auto value = try_number(column)) return *value;
  if (cell(column).empty()) fail(column, "the cell is empty; fill it in or remove the row.");
  fail(column,
       fmt::format("'{}' is not a number; correct it or remove the row.", excerpt(cell(column))));
}

double CsvReader::finite_number(std::size_t column) const {
  const double value = number(column);
  if (std::isfinite(value)) return value;
  fail(column, fmt::format("'{}' is not a finite number; correct it or remove the row.",
                           excerpt(cell(column))));
}

std::optional<DateOrder> CsvReader::find_date_order(std::size_t column) const {
  if (options_.date_order) return options_.date_order;
  std::optional<DateOrder> order = date_order_shown_by(cell(column));
  if (std::error_code ignored; order || !is_regular_file(path_, ignored)) return order;
  for (CsvReader again(path_, options_); !order && again.next();)
    order = date_order_shown_by(again.cell(column));
  return order;
}

std::string CsvReader::about_cell(std::int64_t line, std::size_t column,
                                  std::string_view message) const {
  return fmt::format("{}: row {}, column '{}': {}", path().string(), line,
                     excerpt(names_.at(column)), message);
}

}  // namespace rung
