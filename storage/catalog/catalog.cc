#include "storage/catalog/catalog.h"

#include "base/errors.h"
#include "base/json.h"
#include "storage/catalog/schema.h"
#include "storage/checkpoints/criteria_json.h"

namespace rung {
namespace {

Database open_for_reading(const SweepFolder& folder) {
  std::error_code unreadable;
  if (!std::filesystem::exists(folder.catalog(), unreadable)) {
    throw InputError(
        "{} is not a sweep folder: {}. Name the folder that `rung run` made, such as "
        "runs/NAME.",
        folder.root().string(),
        unreadable                               ? unreadable.message()
        : std::filesystem::exists(folder.root()) ? "it has no catalog.db"
                                                 : "it does not exist");
  }
  return {folder.catalog(), Database::Access::kRead};
}

#define RUNG_SELECT_TRIALS                                                                        \
  "SELECT id, state, reason, epochs, goal, requested, attempts, retries, error, given, excluded " \
  "FROM trials "
#define RUNG_IS_NOT_EXCLUDED " trial NOT IN (SELECT id FROM trials WHERE excluded) "

TrialRecord trial_from(const Rows& row) {
  return {.id = row.integer(0),
          .state = from_name<TrialState>(row.view(1)),
          .reason = from_name<StopReason>(row.view(2)),
          .epochs = row.small_integer(3),
          .goal = row.small_integer(4),
          .requested = row.integer(5) != 0,
          .attempts = row.small_integer(6),
          .retries = row.small_integer(7),
          .error = row.text(8),
          .given = row.integer(9) != 0,
          .excluded = row.integer(10) != 0};
}

TrialId first_integer(const Rows& row) { return row.integer(0); }

// For rows that begin with trial, attempt, epoch.
CheckpointId checkpoint_id_from(const Rows& row) {
  return {.attempt = {row.integer(0), row.small_integer(1)}, .epoch = row.small_integer(2)};
}

// For rows that begin with sweep, trial, config, loss.
PrecedentRecord precedent_from(const Rows& row) {
  return {.sweep = row.text(0),
          .trial = row.integer(1),
          .config = row.text(2),
          .loss = row.optional_real(3)};
}

}  // namespace

Catalog::Catalog(const SweepFolder& folder) : database_(open_for_reading(folder)) {
  is_copy_ = require_known_format(database_, folder.catalog()) < kCatalogFormat;
  if (is_copy_) {
    database_ = database_.copy();
    migrate(database_, &folder);
  }
  load_settings();
}

Json Catalog::stored_json(std::string_view text) const {
  try {
    return parse_json(text, "a row");
  } catch (const InputError& error) {
    database_.fail_damaged(error.what());
  }
}

void Catalog::load_settings() {
  Rows row = database_.query(
      "SELECT name, spec, trials, workdir, relative_source, inputs, objectives, criteria, "
      "report_every, max_steps, space_since FROM sweep");
  if (!row.next()) database_.fail_damaged("it describes no sweep");
  settings_ = {.name = row.text(0),
               .spec = row.text(1),
               .trials = row.integer(2),
               .space_since = row.integer(10),
               .workdir = row.text(3),
               .relative_source = row.text(4),
               .inputs = files_from_json(stored_json(row.view(5)))};
  const Json modes = stored_json(row.view(6));
  if (modes.empty()) database_.fail_damaged("it names no metric");
  settings_.criteria = criteria_from_json({{"objectives", modes}, {"rules", row.text(7)}});
  settings_.cadence = {row.integer(8), row.integer(9)};
}

Json Catalog::sweep_file() const { return stored_json(settings_.spec); }

Json Catalog::sweep_file_as_written() const {
  Rows row = database_.query("SELECT coalesce(written, spec) FROM sweep");
  row.next();
  return stored_json(row.view(0));
}

bool Catalog::uses_built_in_trainer() const {
  return !sweep_file().value("trainer", Json()).is_null();
}

SweepProgress Catalog::progress() const {
  Rows row = database_.query(
      "SELECT state, note, epochs, started, epochs_at_start, updated, steps FROM progress");
  if (!row.next()) database_.fail_damaged("it describes no sweep");
  return {.state = from_name<SweepState>(row.view(0)),
          .note = row.text(1),
          .epochs = row.integer(2),
          .started = row.real(3),
          .epochs_at_start = row.integer(4),
          .updated = row.real(5),
          .steps = row.integer(6)};
}

std::vector<RunRecord> Catalog::runs() const {
  return database_.query("SELECT started, ended, slots FROM runs ORDER BY rowid")
      .all([](const Rows& row) {
        return RunRecord{row.real(0), row.optional_real(1), row.integer(2)};
      });
}

std::vector<ChangeRecord> Catalog::changes() const {
  return database_.query("SELECT request, time, text, trials FROM changes ORDER BY rowid")
      .all([this](const Rows& row) {
        return ChangeRecord{row.text(0), row.real(1), row.text(2), stored_json(row.view(3))};
      });
}

std::int64_t Catalog::trial_count() const {
  return database_.integer("SELECT max(id) + 1 FROM trials");
}

std::int64_t Catalog::configuration_count() const {
  if (!criteria().repeats) return trial_count();
  return database_.integer("SELECT max(configuration) + 1 FROM origins");
}

std::int64_t Catalog::given_count() const {
  return database_.integer(
      "SELECT count(*) FROM trials LEFT JOIN origins ON trial = id "
      "WHERE given AND coalesce(repeat, 0) = 0");
}

bool Catalog::has_baseline() const {
  return database_.integer(
             "SELECT count(*) FROM trials, sweep "
             "WHERE id = 0 AND given AND json_type(spec, '$.baseline') = 'object'") > 0;
}

std::set<TrialId> Catalog::excluded_trials() const {
  const auto ids = database_.query("SELECT id FROM trials WHERE excluded").all(first_integer);
  return {ids.begin(), ids.end()};
}

std::map<TrialState, std::int64_t> Catalog::trials_by_state() const {
  std::map<TrialState, std::int64_t> counts;
  for (const std::string_view state : kNamesOf<TrialState>) {
    counts[from_name<TrialState>(state)] =
        database_.integer("SELECT trials FROM state_counts WHERE state = ?", state);
  }
  return counts;
}

TrialRecord Catalog::trial(TrialId id) const {
  Rows row = database_.query(RUNG_SELECT_TRIALS "WHERE id = ?", id);
  if (row.next()) return trial_from(row);
  if (trial_count() == 0) throw InputError("there is no trial {}: none has started yet.", id);
  throw InputError("there is no trial {}; the ids run from 0 to {}.", id, trial_count() - 1);
}

std::vector<TrialRecord> Catalog::trials() const {
  return database_.query(RUNG_SELECT_TRIALS "ORDER BY id").all(trial_from);
}

std::vector<TrialRecord> Catalog::trials_in(TrialState state, std::int64_t most) const {
  return database_
      .query(RUNG_SELECT_TRIALS "WHERE state = ? ORDER BY id LIMIT ?", name_of(state), most)
      .all(trial_from);
}

std::vector<TrialRecord> Catalog::trials_short_of_goal() const {
  return database_
      .query(RUNG_SELECT_TRIALS "WHERE state IN ('pending', 'running', 'paused') AND epochs < goal")
      .all(trial_from);
}

std::optional<double> Catalog::typical_length() const {
  Rows row = database_.query(R"sql(SELECT avg(epochs) FROM (
      SELECT epochs FROM (SELECT * FROM trials ORDER BY id DESC LIMIT 1000)
      WHERE NOT requested AND (state = 'completed' OR reason = 'patience')))sql");
  return row.next() ? row.optional_real(0) : std::nullopt;
}

std::map<TrialId, AskRecord> Catalog::asks() const {
  std::map<TrialId, AskRecord> asks;
  for (Rows row = database_.query("SELECT trial, distributions, plan FROM asks"); row.next();)
    asks[row.integer(0)] = {stored_json(row.view(1)), stored_json(row.view(2))};
  return asks;
}

Json Catalog::config(TrialId id) const {
  Rows row = database_.query("SELECT config FROM trials WHERE id = ?", id);
  if (!row.next()) throw InputError("there is no trial {}.", id);
  return stored_json(row.view(0));
}

Origin Catalog::origin(TrialId id) const {
  Rows row = database_.query(
      "SELECT configuration, repeat, parent, epoch FROM origins WHERE trial = ?", id);
  if (!row.next()) return {id};
  return {row.integer(0), row.small_integer(1), row.optional_integer(2), row.small_integer(3)};
}

std::vector<TrialId> Catalog::repeats_of(std::int64_t configuration) const {
  if (!criteria().repeats) return {configuration};
  return database_
      .query("SELECT trial FROM origins WHERE configuration = ? ORDER BY repeat", configuration)
      .all(first_integer);
}

Json Catalog::notes(TrialId id) const {
  Rows row = database_.query("SELECT notes FROM notes WHERE trial = ?", id);
  return row.next() ? stored_json(row.view(0)) : Json::object();
}

std::vector<AttemptRecord> Catalog::attempts(TrialId id) const {
  Rows rows = database_.query(
      "SELECT attempt, slot, from_epoch, started, ended, cause, error, log_tail, code, gpus, "
      "peak_memory, peak_gpu_memory FROM attempts WHERE trial = ? ORDER BY attempt",
      id);
  return rows.all([id](const Rows& row) {
    return AttemptRecord{
        .id = {id, row.small_integer(0)},
        .slot = row.text(1),
        .from_epoch = row.small_integer(2),
        .started = row.real(3),
        .ended = row.optional_real(4),
        .cause = row.is_null(4) ? std::nullopt : std::optional(from_name<Cause>(row.view(5))),
        .error = row.text(6),
        .log_tail = row.text(7),
        .code = row.text(8),
        .gpus = row.text(9),
        .peaks = {row.optional_integer(10), row.optional_integer(11)}};
  });
}

std::vector<AttemptId> Catalog::open_attempts() const {
  return database_.query("SELECT trial, attempt FROM attempts WHERE ended IS NULL")
      .all([](const Rows& row) { return AttemptId{row.integer(0), row.small_integer(1)}; });
}

#define RUNG_SELECT_REPORTS "SELECT trial, attempt, epoch, time, metrics, step FROM reports "

ReportRecord Catalog::report_from(const Rows& row) const {
  return {checkpoint_id_from(row), row.real(3), metrics_from_json(stored_json(row.view(4))),
          row.integer(5)};
}

void Catalog::visit_reports(std::optional<TrialId> trial,
                            const Visitor<ReportRecord>& visit) const {
  Rows row = trial
                 ? database_.query(RUNG_SELECT_REPORTS "WHERE trial = ? ORDER BY sequence", *trial)
                 : database_.query(RUNG_SELECT_REPORTS "ORDER BY sequence");
  while (row.next()) visit(report_from(row));
}

std::optional<ReportRecord> Catalog::report(TrialId trial, int epoch) const {
  Rows row = database_.query(RUNG_SELECT_REPORTS "WHERE trial = ? AND epoch = ?", trial, epoch);
  return row.next() ? std::optional(report_from(row)) : std::nullopt;
}

std::int64_t Catalog::reached(TrialId trial, int epoch) const {
  if (!cadence().in_steps()) return epoch;
  Rows row =
      database_.query("SELECT step FROM reports WHERE trial = ? AND epoch = ?", trial, epoch);
  return row.next() ? row.integer(0) : cadence().due(epoch);
}

std::vector<std::string> Catalog::metric_names(std::optional<TrialId> trial) const {
  Rows rows = database_.query(
      "SELECT DISTINCT key FROM reports, json_each(metrics) WHERE ?1 IN (-1, trial) ORDER BY key",
      trial.value_or(-1));
  return rows.all([](const Rows& row) { return row.text(0); });
}

std::map<int, int> Catalog::last_reports(TrialId trial) const {
  std::map<int, int> epochs;
  Rows row =
      database_.query("SELECT attempt, epoch FROM reports WHERE trial = ? ORDER BY epoch", trial);
  while (row.next()) epochs[row.small_integer(0)] = row.small_integer(1);
  return epochs;
}

std::vector<RungResult> Catalog::rung_results() const {
  Rows rows = database_.query(
      "SELECT trial, epoch, loss, score FROM rung_results WHERE" RUNG_IS_NOT_EXCLUDED
      "ORDER BY sequence");
  return rows.all([this](const Rows& row) {
    return RungResult{
        row.integer(0), row.small_integer(1),
        row.is_null(3) ? Score(row.real(2)) : score_from_json(stored_json(row.view(3)))};
  });
}

std::map<int, std::int64_t> Catalog::rung_counts() const {
  std::map<int, std::int64_t> counts;
  Rows row = database_.query("SELECT epoch, results FROM rung_counts");
  while (row.next()) counts[row.small_integer(0)] = row.integer(1);
  return counts;
}

std::vector<CheckpointRecord> Catalog::checkpoints(TrialId id) const {
  Rows rows = database_.query(
      "SELECT trial, attempt, epoch, metrics, files FROM checkpoints WHERE trial = ? ORDER BY "
      "epoch",
      id);
  return rows.all([this](const Rows& row) {
    return CheckpointRecord{.id = checkpoint_id_from(row),
                            .metrics = metrics_from_json(stored_json(row.view(3))),
                            .files = files_from_json(stored_json(row.view(4)))};
  });
}

bool Catalog::has_checkpoint(CheckpointId id) const {
  return std::ranges::count(checkpoints(id.attempt.trial), id, &CheckpointRecord::id) > 0;
}

std::vector<TrialId> Catalog::trials_with_checkpoints() const {
  return database_.query("SELECT DISTINCT trial FROM checkpoints ORDER BY trial")
      .all(first_integer);
}

std::uint64_t Catalog::checkpoint_bytes() const {
  return database_.integer("SELECT sum(value ->> 'size') FROM checkpoints, json_each(files)");
}

std::optional<BestEpoch> Catalog::best_epoch(TrialId trial, const std::string& metric) const {
  Rows row = database_.query("SELECT epoch, loss FROM bests WHERE trial = ? AND metric = ?", trial,
                             metric);
  if (!row.next()) return std::nullopt;
  return BestEpoch{trial, row.small_integer(0), row.real(1)};
}

void Catalog::visit_best_epochs(const std::string& metric,
                                const std::function<bool(const BestEpoch&)>& visit) const {
  Rows row = database_.query(
      "SELECT trial, epoch, loss FROM bests WHERE metric = ? AND" RUNG_IS_NOT_EXCLUDED
      "ORDER BY loss, trial",
      metric);
  while (row.next() && visit({row.integer(0), row.small_integer(1), row.real(2)})) continue;
}

std::vector<PrecedentRecord> Catalog::precedents() const {
  std::vector<PrecedentRecord> precedents;
  Rows row = database_.query(
      "SELECT sweep, trial, config, loss, reports, distributions FROM precedents ORDER BY rowid");
  while (row.next()) {
    PrecedentRecord& precedent = precedents.emplace_back(precedent_from(row));
    precedent.distributions = stored_json(row.view(5));
    for (const Json& report : stored_json(row.view(4))) {
      precedent.reports[report.at(0)] = metrics_from_json(report.at(1));
    }
  }
  return precedents;
}

std::optional<PrecedentRecord> Catalog::best_precedent() const {
  Rows row = database_.query(
      "SELECT sweep, trial, config, loss FROM precedents WHERE loss IS NOT NULL ORDER BY loss");
  return row.next() ? std::optional(precedent_from(row)) : std::nullopt;
}

std::vector<JobRecord> Catalog::jobs() const {
  Rows rows = database_.query("SELECT id, state, reason FROM jobs ORDER BY rowid");
  return rows.all([](const Rows& row) { return JobRecord{row.text(0), row.text(1), row.text(2)}; });
}

std::vector<DeviceRecord> Catalog::devices() const {
  Rows rows = database_.query(
      "SELECT host, gpu, model, memory, mps, trials, bottleneck FROM devices ORDER BY rowid");
  return rows.all([](const Rows& row) {
    return DeviceRecord{.host = row.text(0),
                        .gpu = row.text(1),
                        .model = row.text(2),
                        .memory = row.integer(3),
                        .mps = row.integer(4) != 0,
                        .trials = row.small_integer(5),
                        .bottleneck = from_name<Bottleneck>(row.view(6))};
  });
}

void Catalog::check_integrity() const {
  Rows row = database_.query("PRAGMA quick_check(1)");
  if (row.next() && row.view(0) != "ok") database_.fail_damaged(row.view(0));
}

}  // namespace rung
