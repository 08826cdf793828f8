#include "data/datasets/target_kind.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/text.h"
#include "data/datasets/table_columns.h"

namespace rung {
namespace {

constexpr std::size_t kFewLabels = 10;

bool has_only_whole_numbers(const ColumnSurvey& column) {
  return std::ranges::all_of(column.numbers() | std::views::keys,
                             [](double number) { return number == std::floor(number); });
}

}  // namespace

bool holds_labels(const ColumnSurvey& target, std::int64_t rows) {
  if (!target.is_numeric()) return true;
  const auto& counts = target.numbers();
  if (counts.size() <= 2) return true;
  if (!has_only_whole_numbers(target) || 5 * std::ssize(counts) > rows) return false;
  if (counts.size() <= kFewLabels) return true;
  const auto [rarest, commonest] = std::ranges::minmax(counts | std::views::values);
  const double first = counts.begin()->first, last = counts.rbegin()->first;
  return (first == 0 || first == 1) && last - first + 1 == static_cast<double>(counts.size()) &&
         counts.size() <= 100 && commonest <= 2 * rarest;
}

Task task_of_table(const DataSource& source) {
  constexpr std::int64_t kMostRows = 100'000;
  if (source.target_columns.size() > 1) return Task::kClasses;  // Which then asks for a loss.
  CsvReader table = open_table(source, source.target_columns);
  const std::string name = header_names(table, source.target_columns).front();
  ColumnSurvey target(table, table.column(name));
  std::int64_t rows = 0;
  source.inputs.blame([&] {
    for (; rows < kMostRows && table.next(); ++rows) target.add(source.missing_words);
  });
  if (holds_labels(target, rows)) return Task::kClasses;
  if (!has_only_whole_numbers(target)) return Task::kRegression;
  if (target.numbers().size() <= kFewLabels) return Task::kClasses;
  source.target_columns.front().fail(fmt::format(
      "'{}' has many different whole numbers, which may be amounts or classes; say which under "
      "`trainer`, with `loss: mse` or `loss: cross_entropy`.",
      printable(name)));
}

}  // namespace rung
