#include "data/datasets/column_survey.h"

#include <algorithm>

#include "base/text.h"
#include "data/datasets/column_error.h"
#include "data/datasets/csv_sample.h"

namespace rung {
namespace {

bool are_few(std::int64_t strays, std::int64_t others) {
  return strays < others && strays <= std::max<std::int64_t>(3, (strays + others) / 20);
}

}  // namespace

void ColumnSurvey::note(std::optional<Cell>& first) const {
  if (!first) first = {table_->line(), excerpt(table_->cell(column_))};
}

void ColumnSurvey::add(std::span<const std::string> missing_words) {
  if (is_missing_value(*table_, column_, missing_words)) return;
  if (const auto number = try_amount(*table_, column_)) {
    ++numbers_;
    if (distinct_numbers_.size() < kMostDistinct && !std::isnan(*number))
      ++distinct_numbers_[*number];
    note(day_first_.first_other);
    note(month_first_.first_other);
    return;
  }
  ++texts_;
  note(first_text_);
  const std::string_view cell = table_->cell(column_);
  if (distinct_texts_.size() < kMostDistinct && !distinct_texts_.contains(cell))
    distinct_texts_.emplace(cell);
  const auto read_as = [&](DateOrder order, Dates& dates) {
    const auto date = parse_date(cell, order);
    date ? void(++dates.count) : note(dates.first_other);
    return date;
  };
  if (read_as(DateOrder::kDayFirst, day_first_) != read_as(DateOrder::kMonthFirst, month_first_))
    note(first_ambiguous_);
}

bool ColumnSurvey::is_numeric() const {
  if (texts_ == 0 || are_few(texts_, numbers_)) return true;
  // Measurements of which many are "unknown" are no categories either.
  constexpr std::size_t kManyNumbers = 20;
  constexpr std::size_t kFewWords = 3;
  return distinct_numbers_.size() > kManyNumbers && distinct_texts_.size() <= kFewWords;
}

bool ColumnSurvey::is_of_dates() const {
  const std::int64_t dates = std::max(day_first_.count, month_first_.count);
  return are_few(numbers_ + texts_ - dates, dates);
}

std::optional<DateOrder> ColumnSurvey::decide_date_order() const {
  if (!first_ambiguous_) return std::nullopt;
  if (day_first_.count == month_first_.count) {
    throw ColumnError(
        "", table_->about_cell(
                first_ambiguous_->line, column_,
                fmt::format("the dates, such as '{}', do not show whether the day or the month "
                            "comes first; under `columns`, beside `target`, give this column "
                            "the type date_dmy or date_mdy.",
                            first_ambiguous_->text)));
  }
  return day_first_.count > month_first_.count ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
}

void ColumnSurvey::fail_stray(const Cell& cell, std::string_view kind) const {
  throw ColumnError(
      "", table_->about_cell(
              cell.line, column_,
              fmt::format("'{0}' is not a {1}, but the column holds {1}s. Correct it; or, "
                          "beside `target`, list it under `missing` if it means no value, or "
                          "under `columns` give this column the type category or ignore.",
                          cell.text, kind)));
}

ColumnEncoding ColumnSurvey::decide(const ColumnChoice* choice) const {
  using enum ColumnEncoding::Kind;
  ColumnEncoding encoding{.kind = is_numeric() ? kNumber : is_of_dates() ? kDate : kCategory};
  const bool is_given = choice != nullptr && choice->kind;
  if (is_given) encoding.kind = *choice->kind;
  if (encoding.kind == kNumber && first_text_) fail_stray(*first_text_, "number");
  if (encoding.kind != kDate) return encoding;
  encoding.date_order =
      choice != nullptr && choice->date_order ? choice->date_order : decide_date_order();
  const Dates& dates = encoding.date_order == DateOrder::kMonthFirst ? month_first_ : day_first_;
  if (dates.first_other) fail_stray(*dates.first_other, "date");
  return encoding;
}

}  // namespace rung
