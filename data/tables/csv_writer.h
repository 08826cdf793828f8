#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace rung {

// Builds comma-separated text cell by cell.
//
//   CsvWriter csv;
//   csv.text("loss").number(0.25).end_row();
//   file.write(csv.take());
class CsvWriter {
 public:
  // Quoted where needed. Text that a spreadsheet would run as a formula gets a leading apostrophe.
  CsvWriter& text(std::string_view cell);
  // The shortest digits that read back as the same value; or nan, inf or -inf.
  CsvWriter& number(double value);
  CsvWriter& number(float value);
  CsvWriter& integer(std::int64_t value);
  CsvWriter& empty() { return text(""); }
  void end_row();

  // What has been written since the last call.
  std::string take() { return std::exchange(text_, {}); }

 private:
  std::string& start_cell();

  std::string text_;
  bool row_has_cells_ = false;
};

}  // namespace rung
