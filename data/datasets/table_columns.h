#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "data/datasets/settings.h"
#include "data/tables/csv_reader.h"

// Finding the columns that a `data` section names. Every failure is a FieldError.

namespace rung {

// `targets` are those that the table should have.
CsvReader open_table(const DataSource& source, const std::vector<Field>& targets);

// As the header spells them.
std::vector<std::string> header_names(const CsvReader& table, const std::vector<Field>& fields);

// A column that the settings allow as a feature. Its content may yet rule it out.
struct Candidate {
  std::string name;
  const ColumnChoice* choice = nullptr;  // Within the source.
  bool is_wanted = false;                // The user has named it, so it is not to be left out.
};

// Never none.
std::vector<Candidate> candidate_columns(const CsvReader& table, const DataSource& source);

std::vector<std::string> names_of(const std::vector<Candidate>& candidates);

}  // namespace rung
