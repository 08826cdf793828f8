#include "data/datasets/column_fitting.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "base/moments.h"
#include "base/text.h"
#include "data/datasets/csv_sample.h"

namespace rung {
namespace {

// With fewer rows, that they all differ says nothing.
constexpr std::size_t kFewestToJudge = 10;

std::vector<double> sorted_present(std::span<const double> values) {
  std::vector<double> present(values.begin(), values.end());
  std::erase_if(present, [](double value) { return std::isnan(value); });
  std::ranges::sort(present);
  return present;
}

std::vector<double> without_repeats(std::vector<double> sorted) {
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  return sorted;
}

// "id", "customer_id" and "PassengerId" are; "paid" is not.
bool is_named_like_an_identifier(const std::string& name) {
  constexpr std::array<std::string_view, 5> kWords = {"id", "uuid", "key", "row", "rownames"};
  std::string word;
  unsigned char previous = ' ';
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) {
      const bool starts =
          std::isalpha(previous) == 0 || (std::isupper(c) && std::islower(previous));
      if (starts) word.clear();
      word += static_cast<char>(std::tolower(c));
    }
    previous = c;
  }
  return std::ranges::count(kWords, word) > 0;
}

bool is_numeric_identifier(const std::string& name, const std::vector<double>& sorted) {
  const std::vector<double> distinct = without_repeats(sorted);
  if (distinct.size() < kFewestToJudge ||
      !std::ranges::all_of(distinct, [](double value) { return value == std::floor(value); })) {
    return false;
  }
  if (is_named_like_an_identifier(name)) return 2 * distinct.size() > sorted.size();
  // Row numbers, of which the held-out rows have taken some.
  return distinct.size() == sorted.size() && distinct.front() >= 0 &&
         distinct.back() < 1.5 * static_cast<double>(distinct.size());
}

std::optional<std::string> fault_of_text(const std::vector<std::string>& labels,
                                         const std::vector<double>& sorted) {
  const std::vector<double> distinct = without_repeats(sorted);
  const bool mostly_differ =
      (distinct.size() >= kFewestToJudge && distinct.size() == sorted.size()) ||
      (distinct.size() > 2 * kFewestToJudge && 2 * distinct.size() > sorted.size());
  if (!mostly_differ) return std::nullopt;
  std::size_t spaces = 0;
  for (const double index : distinct)
    spaces += std::ranges::count(labels[static_cast<std::size_t>(index)], ' ');
  return fmt::format("is {}, with {} different values in {} rows",
                     spaces >= distinct.size() ? "free text" : "an identifier", distinct.size(),
                     sorted.size());
}

std::optional<std::string> alike_categories(const std::vector<std::string>& labels) {
  std::map<std::string, std::string> spellings;
  for (const std::string& label : labels) {
    const auto [first, is_new] = spellings.try_emplace(loose_spelling(label), label);
    if (is_new) continue;
    return fmt::format(
        "has both '{}' and '{}', as two categories; if they are one, spell them alike",
        shortened(first->second, 40), shortened(label, 40));
  }
  return std::nullopt;
}

// Returns how many of the values are missing, or are too rare to be told from that.
std::int64_t fit_categories(std::span<const double> values, FittedColumn& fitted) {
  const std::vector<std::string> labels = std::exchange(fitted.encoding.categories, {});
  std::vector<std::int64_t> counts(labels.size());
  for (const double value : values) {
    if (!std::isnan(value)) ++counts[static_cast<std::size_t>(value)];
  }
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (counts[i] > 0) kept.push_back(i);
  }
  const auto by_label = [&](std::size_t a, std::size_t b) {
    return label_precedes(labels[a], labels[b]);
  };
  const std::size_t found = kept.size();
  if (found > kMostCategories) {
    std::ranges::sort(kept, [&](std::size_t a, std::size_t b) {
      return counts[a] != counts[b] ? counts[a] > counts[b] : labels[a] < labels[b];
    });
    kept.resize(kMostCategories);
  }
  std::ranges::sort(kept, by_label);

  std::vector<std::string>& categories = fitted.encoding.categories;
  std::int64_t others = std::ssize(values);
  fitted.renumbering.assign(labels.size(), NAN);
  for (const std::size_t index : kept) {
    fitted.renumbering[index] = static_cast<double>(categories.size());
    categories.push_back(labels[index]);
    others -= counts[index];
  }
  fitted.fill = -1;  // No category's index.
  fitted.detail = fmt::format(
      "{}{}: {}", found > kept.size() ? fmt::format("the {} commonest of ", kept.size()) : "",
      found, shortened(joined(categories), 50));
  fitted.doubt = alike_categories(categories);
  return others;
}

// Quantiles, or where a column has only a few values, those. None if one bin would hold them all.
std::vector<double> bin_edges(std::vector<double> sorted, std::int64_t bins) {
  for (double& value : sorted) value = static_cast<float>(value);
  std::vector<double> edges = without_repeats(sorted);
  if (std::ssize(edges) > bins + 1) {
    edges.clear();
    for (std::int64_t i = 0; i <= bins; ++i)
      edges.push_back(sorted[i * (sorted.size() - 1) / std::max<std::int64_t>(bins, 1)]);
    edges = without_repeats(std::move(edges));
  }
  if (edges.size() < 3) edges.clear();
  return edges;
}

// A cycle is of use if the dates go round it, and fall on different places in it.
void fit_cycles(const std::vector<double>& sorted, FittedColumn& fitted) {
  struct Cycle {
    double period;
    double tolerance;
    const char* name;
  };
  constexpr std::array<Cycle, 3> kCycles = {
      {{365.25, 2, "time of year"}, {7, 0, "day of the week"}, {1, 0, "time of day"}}};
  for (const Cycle& cycle : kCycles) {
    const auto is_elsewhere = [&](double date) {
      return std::abs(std::remainder(date - sorted.front(), cycle.period)) > cycle.tolerance;
    };
    if (sorted.back() - sorted.front() < cycle.period || std::ranges::none_of(sorted, is_elsewhere))
      continue;
    fitted.encoding.cycles.push_back(cycle.period);
    fitted.detail += fmt::format(", {}", cycle.name);
  }
}

// Returns how many of the values are missing.
std::int64_t fit_numbers(std::span<const double> values, std::int64_t bins, FittedColumn& fitted) {
  const bool is_date = fitted.encoding.kind == ColumnEncoding::Kind::kDate;
  const std::vector<double> sorted = sorted_present(values);
  if (sorted.empty()) return std::ssize(values);
  Moments moments;
  for (const double value : values) {
    if (!std::isnan(value)) moments.add(value);
  }
  fitted.mean = moments.mean();
  fitted.deviation = moments.scale();
  fitted.fill = sorted[sorted.size() / 2];
  fitted.encoding.edges = bin_edges(sorted, bins);
  fitted.detail = is_date ? "the day" : fmt::format("{:.6g} to {:.6g}", sorted[0], sorted.back());
  if (const std::size_t edges = fitted.encoding.edges.size(); edges > 0)
    fitted.detail += fmt::format(" in {} bins", edges - 1);
  if (is_date) fit_cycles(sorted, fitted);
  return std::ssize(values) - std::ssize(sorted);
}

}  // namespace

std::optional<std::string> reason_to_leave_out(const std::string& name,
                                               const ColumnEncoding& encoding,
                                               std::span<const double> values) {
  const std::vector<double> sorted = sorted_present(values);
  if (sorted.empty()) return "has no values";
  if (encoding.kind == ColumnEncoding::Kind::kCategory)
    return fault_of_text(encoding.categories, sorted);
  if (encoding.kind == ColumnEncoding::Kind::kNumber && is_numeric_identifier(name, sorted))
    return "is an identifier";
  return std::nullopt;
}

FittedColumn fit_column(const Candidate& column, ColumnEncoding encoding,
                        std::span<const double> values, std::int64_t bins) {
  const bool is_category = encoding.kind == ColumnEncoding::Kind::kCategory;
  const bool is_number = encoding.kind == ColumnEncoding::Kind::kNumber;
  FittedColumn fitted{.encoding = std::move(encoding)};
  const std::int64_t missing =
      is_category ? fit_categories(values, fitted) : fit_numbers(values, bins, fitted);
  fitted.encoding.flagged = missing > 0;
  if (const ColumnChoice* choice = column.choice) {
    if (choice->fill && !is_number)
      choice->field.at("fill").fail("only a column of numbers takes `fill`; remove it.");
    fitted.fill = choice->fill.value_or(fitted.fill);
    fitted.encoding.flagged = choice->flagged.value_or(fitted.encoding.flagged);
  }
  if (missing > 0) {
    fitted.detail += fmt::format("{}{} missing", fitted.detail.empty() ? "" : "; ", missing);
    if (is_number) fitted.detail += fmt::format(", filled with {:.6g}", fitted.fill);
    if (fitted.encoding.flagged) fitted.detail += ", flagged";
  }
  return fitted;
}

}  // namespace rung
