#pragma once

#include <functional>

#include "base/json.h"
#include "storage/catalog/catalog.h"

namespace rung {

struct RankQuery {
  SweepObjective objective;
  std::int64_t top = 1;
  std::function<bool(TrialId)> filter;  // If set, only the trials that it accepts.
};

// A trial at its best epoch.
struct RankedTrial {
  TrialId trial = 0;
  int epoch = 0;
  Metrics metrics;
  Json config;
  // Its weights, or all its files if it has none, passed their checksums a moment ago. Absent if
  // the trial saved none, or has been pruned.
  std::optional<CheckpointRecord> checkpoint;

  std::optional<Path> weights(const SweepFolder& folder) const;
};

struct Ranking {
  std::vector<RankedTrial> trials;  // Best first. Trials without a finite value are left out.
  std::vector<std::string> notes;   // What the user should know: damage, an untracked metric.
  bool found_damage = false;
};

// The best trials, one entry each. A damaged checkpoint is never returned: its trial is ranked by
// the best of its intact ones. Safe while the sweep runs.
Ranking rank_trials(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query);

// As rank_trials, but throws Error, saying why, rather than return no trials.
Ranking require_ranking(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query);

// The objective for a --metric and --mode, either of which may be empty. Throws InputError for a
// metric that was never reported, or that needs a mode.
SweepObjective choose_objective(const Catalog& catalog, const std::string& metric,
                                const std::string& mode);

}  // namespace rung
