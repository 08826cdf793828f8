#pragma once

#include <functional>
#include <map>

#include "storage/catalog/database.h"
#include "storage/catalog/records.h"

namespace rung {

// A trial's best epoch for some objective.
struct BestEpoch {
  TrialId trial = 0;
  int epoch = 0;
  double loss = 0;
};

// Reads a sweep's catalog, also while the sweep runs. For one thread at a time. Hold a
// snapshot() across calls that must agree with each other.
class Catalog {
 public:
  template <typename Record>
  using Visitor = std::function<void(const Record&)>;

  // Throws InputError if the folder is no sweep, and Error if its catalog is damaged or too new.
  explicit Catalog(const SweepFolder& folder);

  Snapshot snapshot() const { return Snapshot(database_); }
  // For storage/ and its tests. No SQL is written anywhere else.
  const Database& database() const { return database_; }

  const SweepSettings& settings() const { return settings_; }
  const SweepObjective& objective() const { return settings_.objectives.front(); }
  Ranker ranker() const { return Ranker(objective()); }
  // The sweep file, with overrides applied.
  Json sweep_file() const;
  SweepProgress progress() const;

  // Ids count from 0, so this is also the next one.
  std::int64_t trial_count() const;
  std::map<TrialState, std::int64_t> trials_by_state() const;
  // Throws InputError if there is no such trial.
  TrialRecord trial(TrialId id) const;
  std::vector<TrialRecord> trials() const;
  // The first `most` by id, or with a negative number all.
  std::vector<TrialRecord> trials_in(TrialState state, std::int64_t most = -1) const;
  // Those that are training, or will be without any further decision.
  std::vector<TrialRecord> trials_short_of_goal() const;
  // The mean epochs of the latest trials to end of their own accord or by patience, if any has.
  std::optional<double> typical_length() const;
  Json config(TrialId id) const;
  std::vector<AttemptRecord> attempts(TrialId id) const;
  std::vector<AttemptId> open_attempts() const;

  // In the order recorded.
  void visit_reports(std::optional<TrialId> trial, const Visitor<ReportRecord>& visit) const;
  std::optional<ReportRecord> report(TrialId trial, int epoch) const;
  // The sweep's metric in each report, in the order recorded; NaN where it is not finite.
  void visit_values(const Visitor<double>& visit) const;
  // Sorted.
  std::vector<std::string> metric_names(std::optional<TrialId> trial = std::nullopt) const;
  // The last epoch on record for each of the trial's attempts that has one, by attempt.
  std::map<int, int> last_reports(TrialId trial) const;
  std::vector<RungResult> rung_results() const;
  // The number of results at each rung's epoch.
  std::map<int, std::int64_t> rung_counts() const;

  // By epoch.
  std::vector<CheckpointRecord> checkpoints(TrialId id) const;
  std::vector<TrialId> trials_with_checkpoints() const;

  // For the metrics of settings().objectives only. A trial without a finite value has no best.
  std::optional<BestEpoch> best_epoch(TrialId trial, const std::string& metric) const;
  // Best first, ties by id, until `visit` returns false.
  void visit_best_epochs(const std::string& metric,
                         const std::function<bool(const BestEpoch&)>& visit) const;

  std::vector<JobRecord> jobs() const;

  // All trials, reports and attempts as compact JSON: {trials, reports, attempts}, each an array of
  // rows, which are arrays.
  std::string history_json() const;

  // Reads every page. Throws Error if one is damaged.
  void check_integrity() const;

 protected:
  explicit Catalog(Database database) : database_(std::move(database)) {}
  void load_settings();
  Json stored_json(std::string_view text) const;

  Database database_;
  SweepSettings settings_;
};

}  // namespace rung
