#include "data/datasets/table_columns.h"

#include <algorithm>

#include "base/lists.h"

namespace rung {
namespace {

const std::string& header_name(const CsvReader& table, const Field& field,
                               const std::string& name) {
  return table.header()[DataFile{field, table.path()}.blame([&] { return table.column(name); })];
}

}  // namespace

CsvReader open_table(const DataSource& source, const std::vector<Field>& targets) {
  CsvOptions options = source.csv;
  options.expected_column = targets.front().scalar_text();
  return source.inputs.blame([&] { return CsvReader(source.inputs.path, options); });
}

std::vector<std::string> header_names(const CsvReader& table, const std::vector<Field>& fields) {
  return transformed(
      fields, [&](const Field& field) { return header_name(table, field, field.scalar_text()); });
}

std::vector<Candidate> candidate_columns(const CsvReader& table, const DataSource& source) {
  const std::vector<std::string> targets = header_names(table, source.target_columns);
  std::vector<std::string> names = header_names(table, source.feature_columns);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::count(targets, names[i]) == 0) continue;
    source.feature_columns[i].fail("the target cannot also be a feature; take it off this list.");
  }
  const bool are_listed = !names.empty();
  if (!are_listed) names = table.header();
  // A column without a name is empty, or the row numbers that pandas and R write.
  std::erase(names, "");
  std::erase(names, "Unnamed: 0");
  for (const std::string& name : targets) std::erase(names, name);
  for (const std::string& name : header_names(table, source.ignored_columns))
    std::erase(names, name);

  auto candidates = transformed(
      names, [&](const std::string& name) { return Candidate{name, nullptr, are_listed}; });
  for (const ColumnChoice& choice : source.column_choices) {
    const std::string& name = header_name(table, choice.field, choice.field.name());
    if (std::ranges::count(targets, name) > 0)
      choice.field.fail("this is the target, which is read as `loss` requires; remove it here.");
    const auto found = std::ranges::find(candidates, name, &Candidate::name);
    if (found == candidates.end()) continue;
    *found = {name, &choice, true};
    if (choice.ignored) candidates.erase(found);
  }
  if (candidates.empty()) {
    source.inputs.field.fail(
        fmt::format("{} has no columns to use as features; add some beside the target.",
                    table.path().string()));
  }
  return candidates;
}

std::vector<std::string> names_of(const std::vector<Candidate>& candidates) {
  return transformed(candidates, &Candidate::name);
}

}  // namespace rung
