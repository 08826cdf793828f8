#pragma once

#include <string>
#include <vector>

namespace rung {

// What was made of a table, in words for the user.
struct TableReport {
  struct Column {
    std::string name;
    std::string use;  // "number", "category", "date", "target" or "left out".
    std::string detail;
  };

  std::vector<Column> columns;  // In the order of the file.
  // What the user should hear even without asking: what was left out, and what is suspect.
  std::vector<std::string> notes;
};

}  // namespace rung
