#include "data/datasets/target_reader.h"

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "data/tables/csv_number.h"

namespace rung {
namespace {

// Negative if the label is no number from 0 to 1.
float label_as_probability(const std::string& label) {
  const double value = parse_csv_number(label, '.').value_or(-1);
  return value >= 0 && value <= 1 ? static_cast<float>(value) : -1;
}

}  // namespace

bool TargetReader::is_missing(const CsvReader& table, std::span<const std::size_t> columns) const {
  const auto lacks =
      preprocessing_->task == Task::kRegression ? is_missing_value : is_missing_label;
  return std::ranges::any_of(columns, [&](std::size_t column) {
    return lacks(table, column, preprocessing_->missing_words);
  });
}

double TargetReader::read(const CsvReader& table, std::size_t column) {
  if (preprocessing_->task == Task::kRegression) return read_value(table, column);
  if (preprocessing_->target_columns.size() > 1 || targets_are_probabilities_)
    return read_probability(table, column);
  if (preprocessing_->class_names.empty()) return learn_label(table, column);
  return static_cast<double>(known_.read(table, column));
}

double TargetReader::learn_label(const CsvReader& table, std::size_t column) {
  constexpr std::size_t kMostLabels = 1 << 24;  // As many as float32 can count.
  const auto [entry, added] = seen_.try_emplace(read_label(table, column), seen_.size());
  if (!added) return static_cast<double>(entry->second);
  const auto [spelling, is_distinct] =
      spellings_.try_emplace(loose_spelling(entry->first), entry->first);
  if (!is_distinct) {
    table.fail(column, printable(fmt::format(
                           "'{}' looks like the earlier label '{}'; spell them the same, or more "
                           "differently if they are two classes.",
                           shortened(entry->first, 40), shortened(spelling->second, 40))));
  }
  only_probabilities_ &= label_as_probability(entry->first) >= 0;
  if (preprocessing_->task == Task::kBinary && seen_.size() > 2 && !only_probabilities_) {
    table.fail(column, fmt::format("'{}' is a third label, but the loss bce takes two; correct "
                                   "it, or use cross_entropy.",
                                   excerpt(entry->first)));
  }
  if (seen_.size() > kMostLabels) table.fail(column, "there are too many different labels.");
  return static_cast<double>(entry->second);
}

void TargetReader::settle_classes(std::span<float> targets, const Field& field) {
  if (seen_.empty()) return;
  std::vector<std::string> names = transformed(seen_, [](const auto& seen) { return seen.first; });
  std::ranges::sort(names, label_precedes);
  if (names.size() < 2) {
    field.fail(fmt::format(
        "every row has the label '{}', so there is nothing to learn; is this the right column?",
        excerpt(names[0])));
  }
  targets_are_probabilities_ = preprocessing_->task == Task::kBinary && only_probabilities_ &&
                               (names.size() > 2 || label_as_probability(names[0]) != 0 ||
                                label_as_probability(names[1]) != 1);
  std::vector<float> values(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    values[seen_.at(names[i])] =
        targets_are_probabilities_ ? label_as_probability(names[i]) : static_cast<float>(i);
  }
  for (float& value : targets) value = values[static_cast<std::size_t>(value)];
  if (targets_are_probabilities_) return;
  known_ = ClassIndex(names);
  preprocessing_->class_names = std::move(names);
}

}  // namespace rung
