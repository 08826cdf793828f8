#include "storage/catalog/catalog_writer.h"

#include <cmath>
#include "base/json.h"
#include "storage/catalog/schema.h"
#include "storage/checkpoints/criteria_json.h"

namespace rung {

template <typename... Values>
std::int64_t CatalogWriter::change(const char* sql, const Values&... values) {
  if (!has_changes()) database_.execute("BEGIN IMMEDIATE");
  return database_.execute(sql, values...);
}

CatalogWriter CatalogWriter::open(const SweepFolder& folder, double seconds_to_wait) {
  Catalog(folder).check_integrity();
  SweepLock lock(folder, seconds_to_wait);
  CatalogWriter writer({folder.catalog(), Database::Access::kWrite}, std::move(lock));
  writer.database_.execute("BEGIN IMMEDIATE");
  // Now that it cannot change.
  if (require_known_format(writer.database_, folder.catalog()) < kCatalogFormat)
    remove_obsolete_files(folder);
  migrate(writer.database_, &folder);
  writer.load_settings();
  return writer;
}

CatalogWriter CatalogWriter::create(const Path& path, const SweepSettings& settings,
                                    const std::vector<PrecedentRecord>& precedents) {
  CatalogWriter writer({path, Database::Access::kCreate}, std::nullopt);
  writer.database_.execute("BEGIN IMMEDIATE");
  create_schema(writer.database_);
  writer.set_settings(settings);
  for (const PrecedentRecord& precedent : precedents) writer.add_precedent(precedent);
  writer.commit();
  return writer;
}

void CatalogWriter::commit() {
  if (has_changes()) database_.execute("COMMIT");
}

void CatalogWriter::roll_back() {
  if (has_changes()) database_.execute("ROLLBACK");
  load_settings();
}

void CatalogWriter::fold_log() { database_.execute("PRAGMA wal_checkpoint(PASSIVE)"); }

void CatalogWriter::set_settings(const SweepSettings& settings) {
  const Json criteria = criteria_to_json(settings.criteria);
  change(
      "UPDATE sweep SET name = ?, spec = ?, objectives = ?, trials = ?, workdir = ?, "
      "relative_source = ?, inputs = ?, criteria = ?, report_every = ?, max_steps = ?, space_since "
      "= ?",
      settings.name, settings.spec, to_text(criteria.at("objectives")), settings.trials,
      settings.workdir.string(), settings.relative_source.string(),
      to_text(to_json(settings.inputs)), criteria.at("rules").get<std::string>(),
      settings.cadence.report_every, settings.cadence.max_steps, settings.space_since);
  settings_ = settings;
}

void CatalogWriter::on_sweep_file_rewritten() { change("UPDATE sweep SET written = NULL"); }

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
      "updated = ?, steps = ?",
      name_of(progress.state), progress.note, progress.epochs, progress.started,
      progress.epochs_at_start, progress.updated, progress.steps);
}

void CatalogWriter::begin_run(double time) {
  change("UPDATE runs SET ended = (SELECT updated FROM progress) WHERE ended IS NULL");
  change("INSERT INTO runs VALUES (?, NULL, 0)", time);
}

void CatalogWriter::raise_slots(std::int64_t slots) {
  change("UPDATE runs SET slots = ?1 WHERE ended IS NULL AND slots < ?1", slots);
}

void CatalogWriter::add_change(const ChangeRecord& record) {
  change("INSERT INTO changes VALUES (?, ?, ?, ?)", record.request, record.time, record.text,
         to_text(Json(record.trials)));
}

void CatalogWriter::set_jobs(const std::vector<JobRecord>& jobs) {
  change("DELETE FROM jobs");
  for (const JobRecord& job : jobs) {
    change("INSERT INTO jobs VALUES (?, ?, ?)", job.id, job.state, job.reason);
  }
}

void CatalogWriter::set_devices(const std::vector<DeviceRecord>& devices) {
  change("DELETE FROM devices");
  for (const DeviceRecord& device : devices) {
    change("INSERT INTO devices VALUES (?, ?, ?, ?, ?, ?, ?)", device.host, device.gpu,
           device.model, device.memory, int{device.mps}, device.trials, name_of(device.bottleneck));
  }
}

void CatalogWriter::add_trial(const TrialRecord& trial, const Json& config) {
  change("INSERT INTO trials (id, state, config, given) VALUES (?, ?, ?, ?)", trial.id,
         name_of(trial.state), to_text(config), int{trial.given});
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

void CatalogWriter::set_config(TrialId trial, const Json& config) {
  change("UPDATE trials SET config = ? WHERE id = ?", to_text(config), trial);
}

void CatalogWriter::set_asks(TrialId trial, const AskRecord& asks) {
  change("REPLACE INTO asks VALUES (?, ?, ?)", trial, to_text(asks.distributions),
         to_text(asks.plan));
}

void CatalogWriter::set_excluded(TrialId trial, bool excluded) {
  change("UPDATE trials SET excluded = ? WHERE id = ?", int{excluded}, trial);
}

void CatalogWriter::set_origin(TrialId trial, const Origin& origin) {
  change("REPLACE INTO origins VALUES (?, ?, ?, nullif(?, -1), ?)", trial, origin.configuration,
         origin.repeat, origin.parent.value_or(-1), origin.epoch);
}

void CatalogWriter::set_notes(TrialId trial, const Json& notes) {
  change("REPLACE INTO notes VALUES (?, ?)", trial, to_text(notes));
}

void CatalogWriter::add_precedent(const PrecedentRecord& precedent) {
  Json reports = Json::array();
  for (const auto& [epoch, metrics] : precedent.reports) {
    reports.push_back(Json::array({epoch, to_json(metrics)}));
  }
  change("INSERT INTO precedents VALUES (?, ?, ?, ?, ?, ?)", precedent.sweep, precedent.trial,
         precedent.config, to_text(reports), precedent.loss.value_or(NAN),
         to_text(precedent.distributions));
}

void CatalogWriter::begin_attempt(const AttemptRecord& attempt) {
  change(
      "INSERT INTO attempts (trial, attempt, slot, from_epoch, started, code, gpus) "
      "VALUES (?, ?, ?, ?, ?, ?, ?)",
      attempt.id.trial, attempt.id.number, attempt.slot, attempt.from_epoch, attempt.started,
      attempt.code, attempt.gpus);
}

void CatalogWriter::end_attempt(AttemptId id, double time, Cause cause, std::string_view error,
                                std::string_view log_tail, const Peaks& peaks) {
  change(
      "UPDATE attempts SET ended = ?, cause = ?, error = ?, log_tail = ?, "
      "peak_memory = nullif(?, -1), peak_gpu_memory = nullif(?, -1) "
      "WHERE trial = ? AND attempt = ?",
      time, name_of(cause), error, log_tail, peaks.memory.value_or(-1),
      peaks.gpu_memory.value_or(-1), id.trial, id.number);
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
  change(
      "INSERT INTO reports (trial, epoch, attempt, time, metrics, step) VALUES (?, ?, ?, ?, ?, ?)",
      trial, epoch, report.id.attempt.number, report.time, to_text(to_json(report.metrics)),
      report.step);
  if (supersedes && change("DELETE FROM bests WHERE trial = ? AND epoch = ?", trial, epoch) > 0) {
    visit_reports(trial,
                  [&](const ReportRecord& other) { offer_as_best(other.id, other.metrics); });
  } else {
    offer_as_best(report.id, report.metrics);
  }
}

void CatalogWriter::offer_as_best(CheckpointId id, const Metrics& metrics) {
  const TrialId trial = id.attempt.trial;
  for (const SweepObjective& objective : criteria().indexed()) {
    const Ranker ranker(criteria(), objective);
    const auto score = ranker.valid_score(metrics);
    if (score && (ranker.is_by_last() || beats_best(id, *score, ranker))) {
      change(
          "INSERT INTO bests VALUES (?1, ?2, ?3, ?4) ON CONFLICT (trial, metric) "
          "DO UPDATE SET epoch = ?3, loss = ?4",
          trial, objective.metric, id.epoch, score->loss());
    } else if (ranker.is_by_last()) {
      change("DELETE FROM bests WHERE trial = ? AND metric = ?", trial, objective.metric);
    }
  }
}

bool CatalogWriter::beats_best(CheckpointId id, const Score& score, const Ranker& ranker) const {
  const auto best = best_epoch(id.attempt.trial, ranker.metric());
  if (!best || score.loss() != best->loss) return !best || score.loss() < best->loss;
  const auto held = report(best->trial, best->epoch);
  const Score other = held ? ranker.score(held->metrics) : score;
  return score.losses == other.losses ? id.epoch < best->epoch : score.precedes(other);
}

void CatalogWriter::add_rung_result(const RungResult& result) {
  const bool is_lone_loss = result.score.losses.size() == 1 && result.score.is_feasible();
  change("INSERT INTO rung_results (trial, epoch, loss, score) VALUES (?, ?, ?, nullif(?, ''))",
         result.trial, result.epoch, result.score.loss(),
         is_lone_loss ? "" : to_text(to_json(result.score)));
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
