#pragma once

#include "storage/catalog/ranking.h"
#include "storage/catalog/trial_query.h"

// The look-ups' tables, safe for a terminal.

namespace rung::cli {

// Each name in `sorted_by` gets a column, unless it has one anyway.
std::string trials_table(const std::vector<TrialRow>& trials, const Catalog& catalog,
                         std::vector<std::string> sorted_by);
std::string metrics_table(const Catalog& catalog, std::optional<TrialId> trial);
std::string leaders_table(const Ranking& ranking, const SweepObjective& objective,
                          const Criteria& criteria, const SweepFolder& folder);

// From what `rung predict` measured.
std::string scores_table(const Json& scores);

// What was made of each column of the built-in trainer's table. Empty if there are none.
std::string columns_table(const Json& columns);

}  // namespace rung::cli
