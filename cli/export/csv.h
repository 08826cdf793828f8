#pragma once

#include "storage/catalog/trial_query.h"

// Whole tables at once, so that a reader that stalls cannot keep the catalog locked.

namespace rung::cli {

std::string trials_csv(const std::vector<TrialRow>& trials);
std::string metrics_csv(const Catalog& catalog, std::optional<TrialId> trial);

}  // namespace rung::cli
