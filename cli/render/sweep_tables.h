#pragma once

#include "storage/catalog/ranking.h"
#include "storage/catalog/trial_query.h"

// The look-ups' tables, safe for a terminal.

namespace rung::cli {

std::string trials_table(const std::vector<TrialRow>& trials, const std::string& metric);
std::string metrics_table(const Catalog& catalog, std::optional<TrialId> trial);
std::string leaders_table(const Ranking& ranking, const SweepObjective& objective,
                          const SweepFolder& folder);

// From what `rung predict` measured.
std::string scores_table(const Json& scores);

}  // namespace rung::cli
