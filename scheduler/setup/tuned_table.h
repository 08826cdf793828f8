#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace rung {

struct TableTuning {
  Path table;
  std::vector<std::string> targets;
  std::vector<std::string> ignored;
  std::string task;  // "classification", "regression", or empty to go by the target's values.
  std::optional<std::int64_t> trials;  // By default, as many as take under a minute on two cores.
  std::optional<std::string> metric;
  std::string mode;
  // Those that will be applied to the sweep file. Some say how to read the table.
  std::vector<std::string> overrides;
  std::string encoding;  // May be empty.
};

// A sweep file, with comments, for the built-in trainer on a table. It names the table by its
// absolute path. Reads the table once; throws InputError if that fails or a column is not there.
std::string sweep_for_table(const TableTuning& tuning);

}  // namespace rung
