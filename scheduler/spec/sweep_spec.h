#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "scheduler/policy/policy.h"
#include "scheduler/search/searcher.h"
#include "scheduler/search/space.h"
#include "script/script_spec.h"
#include "storage/catalog/catalog.h"

namespace rung {

// A sweep file's meaning. docs/sweep-file.md describes every key.
struct SweepSpec {
  struct Resources {
    int ranks = 1;
    int cpus = 1;     // Per rank.
    double gpus = 0;  // Per rank: a fraction of one, or a whole number.
    bool pin = true;
  };

  struct Limits {  // Times are in seconds.
    int retries = 2;
    std::optional<double> time;
    std::optional<std::int64_t> total_epochs;
    std::optional<double> epoch_timeout;
    double heartbeat_timeout = 30;
  };

  // Checks all that can be checked without looking at other files. Throws FieldError.
  static SweepSpec parse(const Field& root);

  const SweepObjective& objective() const { return objectives.front(); }
  int max_epochs() const { return policy->milestones().back(); }
  // A script that is given no max_epochs trains until it ends by itself.
  static constexpr int kOpenEnded = 1'000'000;
  bool is_open_ended() const { return script && max_epochs() == kOpenEnded; }
  std::uint64_t trial_seed(TrialId trial) const;

  std::string name;                        // Empty if the file gives none.
  std::vector<SweepObjective> objectives;  // The sweep's own, then those tracked.
  std::int64_t trials = 1;
  std::optional<std::int64_t> most_trials;  // A grid has only so many.
  Space space;
  SearchOptions search;

  std::shared_ptr<const PolicyPlan> policy;
  std::optional<int> patience;
  std::optional<double> target;

  Resources resources;
  Limits limits;
  std::optional<std::int64_t> keep_trials;
  Json launcher;  // Left for the launcher to parse; null if absent.

  Json trainer;                      // With its $names; null unless the built-in trainer is used.
  std::vector<std::string> command;  // For a script, its words with their $names.
  std::optional<ScriptSpec> script;
  Json script_section;
  bool reuse_processes = true;
  bool audit = false;  // Trainers look for state that they do not save. Only `check --pause` asks.
  std::optional<std::string> init_weights;
  std::vector<std::string> inputs;
};

// The spec that a sweep was last run with.
SweepSpec stored_spec(const Catalog& catalog);

// "90s", "30m", "1h30m", "2d", or a number of seconds.
double parse_duration(const Field& field);

}  // namespace rung
