#include "trainer/data/leaks.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "trainer/data/order.h"

namespace rung {

// Rows are put in the order of the column, and each one's target is guessed to be its neighbour's.
// A column that gives it away does a hundred times better than a random order.
bool gives_target_away(ColumnEncoding::Kind kind, std::span<const double> values, Task task,
                       std::span<const float> targets) {
  constexpr std::int64_t kFewestRows = 20;
  constexpr std::int64_t kMostRows = 10'000;
  constexpr double kGain = 100;
  struct Row {
    double value;
    double target;
  };
  if (std::ssize(values) < kFewestRows) return false;
  // The file may be sorted by the target, which must not decide between equal values.
  const Permutation shuffle(std::ssize(values), 0);
  std::vector<Row> rows(std::min(std::ssize(values), kMostRows));
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    const double value = values[shuffle[i]];
    rows[i] = {std::isnan(value) ? INFINITY : value, targets[shuffle[i]]};
  }
  const auto error = [&](std::size_t i) {
    const double distance = rows[i].target - rows[i - 1].target;
    return task == Task::kClasses ? (distance != 0 ? 1 : 0) : distance * distance;
  };
  double by_chance = 0;
  for (std::size_t i = 1; i < rows.size(); ++i) by_chance += error(i);
  if (task != Task::kRegression && by_chance < kFewestRows / 2.0) return false;

  std::ranges::stable_sort(rows, {}, &Row::value);
  double errors = 0;
  std::size_t guesses = 0;
  std::set<double> reached = {rows[0].target};
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const bool moves_on = rows[i].value != rows[i - 1].value;
    const bool starts_a_class = task != Task::kRegression && reached.insert(rows[i].target).second;
    if (moves_on && (kind == ColumnEncoding::Kind::kCategory || starts_a_class)) continue;
    errors += error(i);
    ++guesses;
  }
  return 2 * guesses > rows.size() && kGain * errors < by_chance;
}

}  // namespace rung
