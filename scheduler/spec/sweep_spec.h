#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "scheduler/policy/policy.h"
#include "scheduler/search/searcher.h"
#include "scheduler/search/space.h"
#include "scheduler/spec/program.h"
#include "storage/catalog/catalog.h"

namespace rung {

// A sweep file's meaning. docs/reference/sweep-file.md describes every key.
struct SweepSpec {
  struct Resources {
    int ranks = 1;
    int cpus = 1;  // Per rank.
    // Per rank: a fraction of one, or a whole number. Absent for `auto`, which shares each GPU
    // among as many trials as is worth it.
    std::optional<double> gpus;
    bool mps = true;
    bool pin = true;

    // Whether a host without a GPU is of no use.
    bool needs_gpus() const { return gpus.value_or(0) > 0; }
    // "auto", "0.25".
    std::string gpus_text() const { return gpus ? fmt::format("{}", *gpus) : "auto"; }
  };

  struct Limits {  // Times are in seconds.
    int retries = 2;
    bool retry_errors = false;
    int concurrent = INT32_MAX;
    std::optional<double> time;
    std::optional<std::int64_t> total_epochs;
    std::optional<double> epoch_timeout;
    double heartbeat_timeout = 30;
  };

  // Checks all that can be checked without looking at other files. Throws FieldError.
  static SweepSpec parse(const Field& root);

  const SweepObjective& objective() const { return criteria.objectives.front(); }
  int max_epochs() const { return policy->milestones().back(); }
  // If the file gives no `trials`, and the search is no grid.
  static constexpr std::int64_t kDefaultTrials = 32;
  // A script that is given no max_epochs trains until it ends by itself.
  static constexpr int kOpenEnded = 1'000'000;
  bool is_open_ended() const { return max_epochs() == kOpenEnded; }
  // With repeats, it depends on `repeat` and not on the trial.
  std::uint64_t trial_seed(TrialId trial, int repeat) const;
  // "limits.total_epochs", or in a sweep of steps "limits.total_steps".
  std::string budget_key() const { return std::string("limits.total_") + cadence.unit() + 's'; }
  // Those of a catalog's settings that need no other file.
  SweepSettings settings() const;

  std::string name;  // Empty if the file gives none.
  Criteria criteria;
  Cadence cadence;
  std::int64_t trials = 1;  // With repeats, configurations; with a population, children too.
  // The file gives no `trials`, and nothing to vary. That is one trial, unless it asks for values.
  bool is_single_by_default = false;
  std::optional<std::int64_t> most_trials;  // A grid has only so many.
  Space space;
  SearchOptions search;
  // Whole configurations that train first and in full, on top of `trials`: any `baseline`, and then
  // those of `add`.
  std::vector<Json> given;
  std::vector<std::string> learn_from;
  std::optional<std::uint64_t> repeat_seed;

  std::shared_ptr<const PolicyPlan> policy;
  bool drops_repeats = true;
  std::optional<int> patience;
  std::optional<double> target;

  Resources resources;
  Limits limits;
  std::optional<std::int64_t> keep_trials;
  std::optional<std::uint64_t> max_checkpoint_bytes;
  int checkpoint_every = 1;  // In epochs, besides milestones and new bests.
  Json launcher;             // Left for the launcher to parse; null if absent.

  Program program;
  bool reuse_processes = true;
  bool audit = false;  // Trainers look for state that they do not save. Only `check --pause` asks.
  std::optional<std::string> init_weights;
  std::vector<std::string> inputs;
  // The files and folders that invited workers are given. By default, all that git does not ignore.
  std::optional<std::vector<std::string>> code;
};

// The spec that a sweep was last run with.
SweepSpec stored_spec(const Catalog& catalog);

// "90s", "30m", "1h30m", "2d", or a number of seconds.
double parse_duration(const Field& field);

}  // namespace rung
