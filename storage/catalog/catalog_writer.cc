#include "storage/catalog/catalog_writer.h"

#include "base/json.h"
#include "storage/catalog/schema.h"

namespace rung {

template <typename... Values>
std::int64_t CatalogWriter::change(const char* sql, const Values&... values) {
  if (!has_changes()) database_.execute("BEGIN IMMEDIATE");
  return database_.execute(sql, values...);
}

CatalogWriter CatalogWriter::open(const SweepFolder& folder) {
  Catalog(folder).check_integrity();
  SweepLock lock(folder);
  CatalogWriter writer({folder.catalog(), Database::Access::kWrite}, std::move(lock));
  writer.database_.execute("BEGIN IMMEDIATE");
  require_known_format(writer.database_, folder.catalog());  // Now that it cannot change.
  migrate(writer.database_);
  writer.load_settings();
  return writer;
}

CatalogWriter CatalogWriter::create(const Path& path, const SweepSettings& settings) {
  CatalogWriter writer({path, Database::Access::kCreate}, std::nullopt);
  writer.database_.execute("BEGIN IMMEDIATE");
  create_schema(writer.database_);
  writer.set_settings(settings);
  writer.commit();
  return writer;
}

void CatalogWriter::commit() {
  if (has_changes()) database_.execute("COMMIT");
}

void CatalogWriter::roll_back() {
  if (has_changes()) database_.execute("ROLLBACK");
}

void CatalogWriter::fold_log() { database_.execute("PRAGMA wal_checkpoint(PASSIVE)"); }

void CatalogWriter::set_settings(const SweepSettings& settings) {
  Json objectives;
  for (const auto& [metric, mode] : settings.objectives) objectives[metric] = name_of(mode);
  change(
      "UPDATE sweep SET name = ?, spec = ?, objectives = ?, trials = ?, workdir = ?, "
      "relative_source = ?, inputs = ?",
      settings.name, settings.spec, to_text(objectives), settings.trials, settings.workdir.string(),
      settings.relative_source.string(), to_text(to_json(settings.inputs)));
  settings_ = settings;
}

std::vector<FileRecord> CatalogWriter::code() const {
  Rows row = database_.query("SELECT code FROM sweep");
  row.next();
  return files_from_json(stored_json(row.view(0)));
}

void CatalogWriter::set_code(const std::vector<FileRecord>& files) {
  change("UPDATE sweep SET code = ?", to_text(to_json(files)));
}

void CatalogWriter::set_progress(const SweepProgress& progress) {
  change(
      "UPDATE progress SET state = ?, note = ?, epochs = ?, started = ?, epochs_at_start = ?, "
      "updated = ?",
      name_of(progress.state), progress.note, progress.epochs, progress.started,
      progress.epochs_at_start, progress.updated);
}

void CatalogWriter::set_jobs(const std::vector<JobRecord>& jobs) {
  change("DELETE FROM jobs");
  for (const JobRecord& job : jobs) {
    change("INSERT INTO jobs VALUES (?, ?, ?)", job.id, job.state, job.reason);
  }
}

void CatalogWriter::add_trial(const TrialRecord& trial, const Json& config) {
  change("INSERT INTO trials (id, state, config) VALUES (?, ?, ?)", trial.id, name_of(trial.state),
         to_text(config));
  update_trial(trial);
}

void CatalogWriter::update_trial(const TrialRecord& trial) {
  // The state apart, and only when it differs: naming it would rewrite its index at every epoch.
  change("UPDATE trials SET state = ?1 WHERE id = ?2 AND state != ?1", name_of(trial.state),
         trial.id);
  change(
      "UPDATE trials SET reason = ?, epochs = ?, goal = ?, requested = ?, attempts = ?, "
      "retries = ?, error = ? WHERE id = ?",
      name_of(trial.reason), trial.epochs, trial.goal, int{trial.requested}, trial.attempts,
      trial.retries, trial.error, trial.id);
}

void CatalogWriter::begin_attempt(const AttemptRecord& attempt) {
  change("INSERT INTO attempts (trial, attempt, slot, from_epoch, started) VALUES (?, ?, ?, ?, ?)",
         attempt.id.trial, attempt.id.number, attempt.slot, attempt.from_epoch, attempt.started);
}

void CatalogWriter::end_attempt(AttemptId id, double time, Cause cause, std::string_view error,
                                std::string_view log_tail) {
  change(
      "UPDATE attempts SET ended = ?, cause = ?, error = ?, log_tail = ? "
      "WHERE trial = ? AND attempt = ?",
      time, name_of(cause), error, log_tail, id.trial, id.number);
}

void CatalogWriter::end_open_attempts(double time, std::string_view error) {
  change("UPDATE attempts SET ended = ?, cause = ?, error = ? WHERE ended IS NULL", time,
         name_of(Cause::kInterrupted), error);
}

void CatalogWriter::add_report(const ReportRecord& report) {
  const TrialId trial = report.id.attempt.trial;
  const int epoch = report.id.epoch;
  const bool supersedes =
      change("DELETE FROM reports WHERE trial = ? AND epoch = ?", trial, epoch) > 0;
  change("INSERT INTO reports (trial, epoch, attempt, time, metrics) VALUES (?, ?, ?, ?, ?)", trial,
         epoch, report.id.attempt.number, report.time, to_text(to_json(report.metrics)));
  if (supersedes && change("DELETE FROM bests WHERE trial = ? AND epoch = ?", trial, epoch) > 0) {
    visit_reports(trial,
                  [&](const ReportRecord& other) { offer_as_best(other.id, other.metrics); });
  } else {
    offer_as_best(report.id, report.metrics);
  }
}

void CatalogWriter::offer_as_best(CheckpointId id, const Metrics& metrics) {
  for (const SweepObjective& objective : settings_.objectives) {
    const auto loss = Ranker(objective).loss(metrics);
    if (!loss) continue;
    change(
        "INSERT INTO bests VALUES (?1, ?2, ?3, ?4) ON CONFLICT (trial, metric) "
        "DO UPDATE SET epoch = ?3, loss = ?4 WHERE (?4, ?3) < (loss, epoch)",
        id.attempt.trial, objective.metric, id.epoch, *loss);
  }
}

void CatalogWriter::add_rung_result(const RungResult& result) {
  change("INSERT INTO rung_results (trial, epoch, loss) VALUES (?, ?, ?)", result.trial,
         result.epoch, result.loss);
}

void CatalogWriter::add_checkpoint(const CheckpointRecord& checkpoint) {
  change("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?)", checkpoint.id.attempt.trial,
         checkpoint.id.epoch, checkpoint.id.attempt.number, to_text(to_json(checkpoint.metrics)),
         to_text(to_json(checkpoint.files)));
}

void CatalogWriter::remove_checkpoint(CheckpointId id) {
  change("DELETE FROM checkpoints WHERE trial = ? AND epoch = ?", id.attempt.trial, id.epoch);
}

void CatalogWriter::lose_checkpoint(CheckpointId id) {
  remove_checkpoint(id);
  change("DELETE FROM bests WHERE trial = ?", id.attempt.trial);
  for (const CheckpointRecord& other : checkpoints(id.attempt.trial)) {
    offer_as_best(other.id, other.metrics);
  }
}

}  // namespace rung
