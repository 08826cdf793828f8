#include "data/datasets/leaks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "base/moments.h"
#include "data/datasets/order.h"

namespace rung {
namespace {

constexpr std::size_t kFewestRows = 20;

struct ValueAndTarget {
  double value;
  double target;
};

// Shuffled, since the file may be sorted by the target.
std::vector<ValueAndTarget> sample_of(std::span<const double> values,
                                      std::span<const float> targets) {
  constexpr std::int64_t kMostRows = 10'000;
  const Permutation shuffle(std::ssize(values), 0);
  std::vector<ValueAndTarget> rows(std::min(std::ssize(values), kMostRows));
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    const std::int64_t row = shuffle[i];
    rows[i] = {values[row], targets[row]};
  }
  return rows;
}

// Each target has a value of its own, but for a slip of typing in one row of a hundred.
bool are_paired_one_to_one(const std::vector<ValueAndTarget>& rows) {
  std::map<double, std::map<double, std::size_t>> counts;  // By target, then by value.
  for (const auto& [value, target] : rows) ++counts[target][value];
  std::set<double> spellings;
  std::size_t paired = 0;
  std::size_t commonest = 0;
  for (const auto& [target, of_target] : counts) {
    const auto usual =
        std::ranges::max_element(of_target, {}, [](const auto& each) { return each.second; });
    if (!spellings.insert(usual->first).second) return false;
    paired += usual->second;
    commonest = std::max(commonest, usual->second);
  }
  // Values that come once, and a single target, agree with anything.
  constexpr std::size_t kFewestOfOtherTargets = 5;
  return 2 * counts.size() <= rows.size() && paired - commonest >= kFewestOfOtherTargets &&
         100 * (rows.size() - paired) <= paired - commonest;
}

// To within rounding, which no measurement is.
bool are_on_one_line(const std::vector<ValueAndTarget>& rows) {
  constexpr double kUnexplainedVariance = 1e-8;
  Moments values;
  Moments targets;
  for (const auto& [value, target] : rows) {
    values.add(value);
    targets.add(target);
  }
  Moments products;
  for (const auto& [value, target] : rows) {
    products.add((value - values.mean()) / values.scale() * (target - targets.mean()) /
                 targets.scale());
  }
  return 1 - products.mean() * products.mean() < kUnexplainedVariance;
}

}  // namespace

bool repeats_target(ColumnEncoding::Kind kind, std::span<const double> values, Task task,
                    std::span<const float> targets) {
  if (kind == ColumnEncoding::Kind::kDate || values.size() < kFewestRows) return false;
  std::vector<ValueAndTarget> rows = sample_of(values, targets);
  const std::size_t missing =
      std::erase_if(rows, [](const ValueAndTarget& row) { return std::isnan(row.value); });
  if (rows.size() < std::max(kFewestRows, missing)) return false;
  const bool are_numbers = kind == ColumnEncoding::Kind::kNumber && task == Task::kRegression;
  return are_numbers ? are_on_one_line(rows) : are_paired_one_to_one(rows);
}

// Rows are put in the order of the column, and each one's target is guessed to be its neighbour's.
// A column that gives it away does a hundred times better than a random order.
bool gives_target_away(ColumnEncoding::Kind kind, std::span<const double> values, Task task,
                       std::span<const float> targets) {
  constexpr double kGain = 100;
  if (values.size() < kFewestRows) return false;
  std::vector<ValueAndTarget> rows = sample_of(values, targets);
  for (ValueAndTarget& row : rows) {
    if (std::isnan(row.value)) row.value = INFINITY;
  }
  const auto error = [&](std::size_t i) {
    const double distance = rows[i].target - rows[i - 1].target;
    return task == Task::kClasses ? (distance != 0 ? 1 : 0) : distance * distance;
  };
  double by_chance = 0;
  for (std::size_t i = 1; i < rows.size(); ++i) by_chance += error(i);
  if (task != Task::kRegression && by_chance < kFewestRows / 2.0) return false;

  std::ranges::stable_sort(rows, {}, &ValueAndTarget::value);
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
