#pragma once

#include <functional>

#include "base/json.h"
#include "storage/catalog/contenders.h"
#include "storage/checkpoints/measured_weights.h"

namespace rung {

struct RankQuery {
  SweepObjective objective;
  std::int64_t top = 1;
  std::function<bool(TrialId)> filter;  // If set, only the trials that it accepts.
  bool pareto = false;  // In place of the top: those that no other beats on all the objectives.
  // For a caller that asks again and again, and would not have the same files read each time.
  std::function<decltype(find_fault)> check = find_fault;
};

// A stretch of epochs that one trial trained.
struct Ancestor {
  TrialId trial = 0;
  int from_epoch = 0;  // The first.
  int to_epoch = 0;
  Json config;
};

// A trial at the epoch that is its result.
struct RankedTrial {
  TrialId trial = 0;
  int epoch = 0;
  Metrics metrics;
  Json config;
  // Its weights, or all its files if it has none, passed their checksums a moment ago. Absent if
  // the trial saved none, or has been pruned.
  std::optional<CheckpointRecord> checkpoint;
  std::optional<RepeatSummary> repeats;  // Of its configuration, which is what was ranked.
  std::vector<Ancestor> ancestry;  // If it has a parent: from epoch 1, and ending with itself.
  Json notes;
  Cadence cadence;
  std::int64_t reached = 0;                // `epoch`, in the sweep's unit.
  std::optional<BaselineResult> baseline;  // By the metric that it was ranked by.
  bool is_baseline = false;

  std::optional<Path> weights(const SweepFolder& folder) const;
  MeasuredWeights measured(const SweepFolder& folder) const;
  // If its weights are a folder, the names of the files in it.
  std::vector<std::string> shards() const;
};

struct Ranking {
  std::vector<RankedTrial> trials;  // Best first. Trials without a finite value are left out.
  std::vector<std::string> notes;   // What the user should know: damage, an untracked metric.
  std::set<TrialId> damaged;        // Those with a checkpoint that was passed over.
};

// The best trials, one entry each; with repeats, one for each configuration. A damaged checkpoint
// is never returned: its trial is ranked by the best of its intact ones. Safe while the sweep runs.
Ranking rank_trials(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query);

// As rank_trials, but throws Error, saying why, rather than return no trials.
Ranking require_ranking(const Catalog& catalog, const SweepFolder& folder, const RankQuery& query);

// The objective for a --metric and --mode, either of which may be empty. Throws InputError for a
// metric that was never reported, or that needs a mode.
SweepObjective choose_objective(const Catalog& catalog, const std::string& metric,
                                const std::string& mode);

}  // namespace rung
