#pragma once

#include "storage/catalog/catalog.h"
#include "storage/catalog/sweep_lock.h"

namespace rung {

// The one writer of a catalog. Its own reads see its changes at once; nobody else does until
// `commit`, and those not committed when it is destroyed are dropped.
class CatalogWriter : public Catalog {
 public:
  // Takes the sweep's lock. A damaged or newer catalog is refused before anything is touched. An
  // older one is migrated as part of the first commit, and so stays as it was if none follows.
  static CatalogWriter open(const SweepFolder& folder,
                            double seconds_to_wait = SweepLock::kSecondsOfACommand);
  // A new catalog in the file `path`, or with ":memory:" in none.
  static CatalogWriter create(const Path& path, const SweepSettings& settings,
                              const std::vector<PrecedentRecord>& precedents = {});

  // Durable on return.
  void commit();
  void roll_back();
  // Copies what is committed from the write-ahead log into catalog.db itself, as far as readers
  // allow, so that losing the log would lose little.
  void fold_log();
  bool has_changes() const { return database_.in_transaction(); }

  void set_settings(const SweepSettings& settings);
  // The folder's sweep.yaml has been written anew from the settings.
  void on_sweep_file_rewritten();
  // The files of the sweep's command as they were when it last ran, relative to its workdir.
  std::vector<FileRecord> code() const;
  void set_code(const std::vector<FileRecord>& files);
  void set_progress(const SweepProgress& progress);
  // Ends the run before it at that one's last commit, so call it before `set_progress`.
  void begin_run(double time);
  // Raises the latest run's number of slots to at least this.
  void raise_slots(std::int64_t slots);
  void add_change(const ChangeRecord& record);
  void set_jobs(const std::vector<JobRecord>& jobs);
  void set_devices(const std::vector<DeviceRecord>& devices);

  void add_trial(const TrialRecord& trial, const Json& config);
  // All but `given`, which never changes, and `excluded`.
  void update_trial(const TrialRecord& trial);
  void set_config(TrialId trial, const Json& config);
  void set_asks(TrialId trial, const AskRecord& asks);
  void set_excluded(TrialId trial, bool excluded);
  void set_origin(TrialId trial, const Origin& origin);
  void set_notes(TrialId trial, const Json& notes);

  void begin_attempt(const AttemptRecord& attempt);
  void end_attempt(AttemptId id, double time, Cause cause, std::string_view error,
                   std::string_view log_tail, const Peaks& peaks = {});
  // As interrupted.
  void end_open_attempts(double time, std::string_view error);

  // Supersedes any earlier report of that epoch.
  void add_report(const ReportRecord& report);
  void add_rung_result(const RungResult& result);

  void add_checkpoint(const CheckpointRecord& checkpoint);
  // For one that is no longer wanted. Its epoch can still be the trial's best.
  void remove_checkpoint(CheckpointId id);
  // For one that is missing or damaged. The trial's best is then the best of those that remain.
  void lose_checkpoint(CheckpointId id);

 private:
  CatalogWriter(Database database, std::optional<SweepLock> lock)
      : Catalog(std::move(database)), lock_(std::move(lock)) {}

  template <typename... Values>
  std::int64_t change(const char* sql, const Values&... values);
  void add_precedent(const PrecedentRecord& precedent);
  void offer_as_best(CheckpointId id, const Metrics& metrics);
  bool beats_best(CheckpointId id, const Score& score, const Ranker& ranker) const;

  std::optional<SweepLock> lock_;
};

}  // namespace rung
