#pragma once

#include <functional>
#include <map>
#include <set>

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

  // The settings are read once, and a catalog of an older format through a migrated copy, so those
  // do not follow the sweep by themselves. Whoever keeps watching calls this before each look.
  void catch_up(const SweepFolder& folder) {
    if (is_copy_) *this = Catalog(folder);
    load_settings();
  }

  Snapshot snapshot() const { return Snapshot(database_); }
  // For storage/ and its tests. No SQL is written anywhere else.
  const Database& database() const { return database_; }

  const SweepSettings& settings() const { return settings_; }
  const Criteria& criteria() const { return settings_.criteria; }
  const Cadence& cadence() const { return settings_.cadence; }
  const SweepObjective& objective() const { return criteria().objectives.front(); }
  Ranker ranker() const { return Ranker(criteria()); }
  // The sweep file, with overrides applied.
  Json sweep_file() const;
  // The same, without the old defaults that a migration has written out.
  Json sweep_file_as_written() const;
  bool uses_built_in_trainer() const;
  SweepProgress progress() const;
  // In order.
  std::vector<RunRecord> runs() const;
  std::vector<ChangeRecord> changes() const;

  // Ids count from 0, so this is also the next one.
  std::int64_t trial_count() const;
  // The same without repeats.
  std::int64_t configuration_count() const;
  // Of those, how many the user gave, and how many count towards the settings' `trials`.
  std::int64_t given_count() const;
  std::int64_t drawn_count() const { return configuration_count() - given_count(); }
  // Whether trial 0 is the user's present settings.
  bool has_baseline() const;
  std::set<TrialId> excluded_trials() const;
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
  // By the first trial of each configuration that has one.
  std::map<TrialId, AskRecord> asks() const;
  Origin origin(TrialId id) const;
  // By repeat.
  std::vector<TrialId> repeats_of(std::int64_t configuration) const;
  // What the trial has attached that is not a metric: a mapping.
  Json notes(TrialId id) const;
  std::vector<AttemptRecord> attempts(TrialId id) const;
  std::vector<AttemptId> open_attempts() const;

  // In the order recorded.
  void visit_reports(std::optional<TrialId> trial, const Visitor<ReportRecord>& visit) const;
  std::optional<ReportRecord> report(TrialId trial, int epoch) const;
  // How far the trial had come at that epoch, in the sweep's unit.
  std::int64_t reached(TrialId trial, int epoch) const;
  // Sorted.
  std::vector<std::string> metric_names(std::optional<TrialId> trial = std::nullopt) const;
  // The last epoch on record for each of the trial's attempts that has one, by attempt.
  std::map<int, int> last_reports(TrialId trial) const;
  // But for those of excluded trials.
  std::vector<RungResult> rung_results() const;
  // The number of results at each rung's epoch.
  std::map<int, std::int64_t> rung_counts() const;

  // By epoch.
  std::vector<CheckpointRecord> checkpoints(TrialId id) const;
  // False once a running sweep has replaced it. Its folder cannot tell: the catalog changes first,
  // and then the files are deleted one by one.
  bool has_checkpoint(CheckpointId id) const;
  std::vector<TrialId> trials_with_checkpoints() const;
  std::uint64_t checkpoint_bytes() const;

  // The epoch that is the trial's result; for the metrics of criteria().indexed() only. A trial has
  // none until an epoch is finite and meets the constraints.
  std::optional<BestEpoch> best_epoch(TrialId trial, const std::string& metric) const;
  // By loss alone, ties by id, until `visit` returns false. Excluded trials are left out.
  void visit_best_epochs(const std::string& metric,
                         const std::function<bool(const BestEpoch&)>& visit) const;

  std::vector<PrecedentRecord> precedents() const;
  // The one with the least loss, without its reports.
  std::optional<PrecedentRecord> best_precedent() const;

  std::vector<JobRecord> jobs() const;
  std::vector<DeviceRecord> devices() const;

  // Reads every page. Throws Error if one is damaged.
  void check_integrity() const;

 protected:
  explicit Catalog(Database database) : database_(std::move(database)) {}
  void load_settings();
  Json stored_json(std::string_view text) const;
  ReportRecord report_from(const Rows& row) const;

  Database database_;
  SweepSettings settings_;

 private:
  bool is_copy_ = false;
};

}  // namespace rung
