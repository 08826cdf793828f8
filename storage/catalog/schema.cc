#include "storage/catalog/schema.h"

#include <array>

#include "base/errors.h"

namespace rung {
namespace {

constexpr int kApplicationId = 0x72756E67;  // "rung"

// Format 1. Every catalog begins so, and is then migrated: new and old ones cannot differ.
constexpr const char* kTables = R"sql(
CREATE TABLE sweep (               -- One row.
  name TEXT, spec TEXT, objectives TEXT, trials INTEGER,
  workdir TEXT, relative_source TEXT, inputs TEXT);

CREATE TABLE progress (            -- One row, apart from `sweep` because every commit rewrites it.
  state TEXT, note TEXT, epochs INTEGER, started REAL, epochs_at_start INTEGER, updated REAL);

CREATE TABLE trials (
  id INTEGER PRIMARY KEY, state TEXT NOT NULL, reason TEXT, epochs INTEGER, goal INTEGER,
  requested INTEGER, attempts INTEGER, retries INTEGER, error TEXT, config TEXT NOT NULL);
CREATE INDEX trials_by_state ON trials (state);

CREATE TABLE attempts (
  trial INTEGER, attempt INTEGER, slot TEXT, from_epoch INTEGER, started REAL, ended REAL,
  cause TEXT, error TEXT, log_tail TEXT,
  PRIMARY KEY (trial, attempt)) WITHOUT ROWID;

CREATE TABLE reports (
  sequence INTEGER PRIMARY KEY, trial INTEGER, epoch INTEGER, attempt INTEGER, time REAL,
  metrics TEXT NOT NULL,
  UNIQUE (trial, epoch));

CREATE TABLE rung_results (        -- A NULL loss is NaN.
  sequence INTEGER PRIMARY KEY, trial INTEGER, epoch INTEGER, loss REAL);

CREATE TABLE checkpoints (
  trial INTEGER, epoch INTEGER, attempt INTEGER, metrics TEXT NOT NULL, files TEXT NOT NULL,
  PRIMARY KEY (trial, epoch)) WITHOUT ROWID;

CREATE TABLE bests (               -- Each trial's best epoch for each objective.
  trial INTEGER, metric TEXT, epoch INTEGER, loss REAL NOT NULL,
  PRIMARY KEY (trial, metric)) WITHOUT ROWID;
CREATE INDEX bests_by_loss ON bests (metric, loss, trial);

-- Counts that would otherwise take a look-up longer than all else that it does.
CREATE TABLE state_counts (state TEXT PRIMARY KEY, trials INTEGER) WITHOUT ROWID;
CREATE TRIGGER count_new_trial AFTER INSERT ON trials BEGIN
  INSERT INTO state_counts VALUES (new.state, 1) ON CONFLICT (state) DO UPDATE SET trials = trials + 1;
END;
CREATE TRIGGER count_moved_trial AFTER UPDATE OF state ON trials BEGIN
  UPDATE state_counts SET trials = trials - 1 WHERE state = old.state;
  INSERT INTO state_counts VALUES (new.state, 1) ON CONFLICT (state) DO UPDATE SET trials = trials + 1;
END;

CREATE TABLE rung_counts (epoch INTEGER PRIMARY KEY, results INTEGER);
CREATE TRIGGER count_rung_result AFTER INSERT ON rung_results BEGIN
  INSERT INTO rung_counts VALUES (new.epoch, 1) ON CONFLICT (epoch) DO UPDATE SET results = results + 1;
END;

CREATE TABLE jobs (id TEXT PRIMARY KEY, state TEXT, reason TEXT);

INSERT INTO sweep DEFAULT VALUES;
INSERT INTO progress VALUES ('interrupted', '', 0, 0, 0, 0);
)sql";

// For people's own queries; see docs/reference/output.md. Plain SQL, so that any recent SQLite
// reads them.
constexpr const char* kViews = R"sql(
CREATE VIEW trial_results AS
SELECT trials.id AS trial, trials.state, trials.epochs, objective.metric,
  bests.epoch AS best_epoch,
  CASE objective.mode WHEN 'min' THEN bests.loss ELSE -bests.loss END AS best_value,
  (SELECT total(ended - started) FROM attempts WHERE attempts.trial = trials.id) AS seconds,
  nullif(trials.error, '') AS error, trials.config
FROM (SELECT key AS metric, value AS mode FROM sweep, json_each(objectives) LIMIT 1) AS objective
  JOIN trials
  LEFT JOIN bests ON bests.trial = trials.id AND bests.metric = objective.metric;

CREATE VIEW trial_parameters AS
WITH RECURSIVE node (trial, name, value, type) AS (
  SELECT trials.id, key, value, type FROM trials, json_each(config)
  UNION ALL
  SELECT node.trial, node.name || '.' || child.key, child.value, child.type
  FROM node, json_each(CASE node.type WHEN 'object' THEN node.value END) AS child)
SELECT trial, name, value FROM node WHERE type != 'object';

CREATE VIEW epoch_metrics AS
SELECT trial, epoch, key AS metric,
  CASE value WHEN 'nan' THEN NULL WHEN 'inf' THEN 9e999 WHEN '-inf' THEN -9e999 ELSE value END
    AS value,
  time
FROM reports, json_each(metrics);

CREATE VIEW checkpoint_files AS
SELECT trial, epoch,
  printf('trials/%06d/checkpoints/%06d-%d/%s', trial, epoch, attempt, json_extract(value, '$.name'))
    AS path,
  json_extract(value, '$.size') AS bytes
FROM checkpoints, json_each(files);
)sql";

constexpr const char* kToFormat2 = R"sql(
ALTER TABLE sweep ADD COLUMN code TEXT NOT NULL DEFAULT '[]';  -- The scripts, as last run.
ALTER TABLE attempts ADD COLUMN code TEXT;  -- The snapshot in code/ that an invited worker ran.
CREATE INDEX open_attempts ON attempts (trial) WHERE ended IS NULL;

ALTER TABLE sweep ADD COLUMN criteria TEXT NOT NULL DEFAULT '';  -- See criteria_to_json.
ALTER TABLE rung_results ADD COLUMN score TEXT;  -- [excess, loss...], if `loss` is not all of it.

ALTER TABLE sweep ADD COLUMN report_every INTEGER;  -- These four are 0 in a sweep of epochs.
ALTER TABLE sweep ADD COLUMN max_steps INTEGER;
ALTER TABLE progress ADD COLUMN steps INTEGER;
ALTER TABLE reports ADD COLUMN step INTEGER;

CREATE TABLE origins (             -- Only in sweeps with repeats, and for trials that were bred.
  trial INTEGER PRIMARY KEY, configuration INTEGER, repeat INTEGER, parent INTEGER, epoch INTEGER);
CREATE INDEX origins_by_configuration ON origins (configuration);

CREATE TABLE precedents (sweep TEXT, trial INTEGER, config TEXT, reports TEXT, loss REAL);
CREATE INDEX precedents_by_loss ON precedents (loss) WHERE loss IS NOT NULL;

CREATE TABLE runs (started REAL, ended REAL, slots INTEGER);
INSERT INTO runs SELECT started, NULL, 0 FROM progress WHERE started > 0;

CREATE TABLE notes (trial INTEGER PRIMARY KEY, notes TEXT NOT NULL);

CREATE VIEW trial_origins AS
SELECT id AS trial, coalesce(configuration, id) AS configuration, coalesce(repeat, 0) AS repeat,
  parent, CASE WHEN parent IS NOT NULL THEN origins.epoch END AS parent_epoch
FROM trials LEFT JOIN origins ON origins.trial = id;

CREATE VIEW epoch_steps AS SELECT trial, epoch, step FROM reports WHERE step > 0;

CREATE VIEW trial_notes AS SELECT trial, key AS name, value FROM notes, json_each(notes.notes);

CREATE VIEW result_metrics AS
SELECT trial_results.trial, epoch, epoch_metrics.metric, value
FROM trial_results JOIN epoch_metrics
  ON epoch_metrics.trial = trial_results.trial AND epoch = best_epoch;

CREATE VIEW configuration_results AS
WITH counted AS (
  SELECT configuration, metric, value, avg(value) OVER (PARTITION BY configuration, metric) AS mean
  FROM result_metrics JOIN trial_origins USING (trial) JOIN trials ON id = trial
  WHERE state = 'completed' OR reason = 'patience')
SELECT configuration, metric, count(*) AS repeats, mean,
  sum((value - mean) * (value - mean)) / (count(*) - 1) AS variance
FROM counted GROUP BY configuration, metric;
)sql";

constexpr const char* kToFormat3 = R"sql(
-- The defaults that a stored sweep relied on are written out in `spec`. `written` is what its
-- sweep.yaml says, for as long as that differs.
ALTER TABLE sweep ADD COLUMN written TEXT;
UPDATE sweep SET written = spec;
-- A sweep of format 1 had one metric, and no other criteria.
UPDATE sweep SET criteria =
  '{"objectives":1,"constraints":[],"by_last":false,"breeds":false,"repeats":0}'
  WHERE criteria = '';
UPDATE sweep SET spec = json_patch(spec, '{"resources": {"gpus": 0}}')
WHERE json_extract(spec, '$.resources.gpus') IS NULL;

-- Format 1 recorded only its latest run. Earlier ones are inferred from the attempts, with a new run
-- after ten seconds without any, and get rowids below 0, which put them first.
WITH earlier AS (
  SELECT started, ended,
    started > 10 + max(ended) OVER (
      ORDER BY started ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS follows_lull
  FROM attempts
  WHERE ended NOT NULL AND started < (SELECT started FROM runs ORDER BY rowid LIMIT 1)),
numbered AS (
  SELECT *, count(nullif(follows_lull, 0)) OVER (ORDER BY started) AS run FROM earlier)
INSERT INTO runs (rowid, started, ended, slots)
SELECT run - count(*) OVER (), min(started), max(ended), 0 FROM numbered GROUP BY run;

ALTER TABLE attempts ADD COLUMN gpus TEXT;  -- As in "0,1", on the host of its slot.
ALTER TABLE attempts ADD COLUMN peak_memory INTEGER;
ALTER TABLE attempts ADD COLUMN peak_gpu_memory INTEGER;

CREATE TABLE devices (             -- See DeviceRecord.
  host TEXT, gpu TEXT, model TEXT, memory INTEGER, mps INTEGER, trials INTEGER, bottleneck TEXT);

ALTER TABLE sweep ADD COLUMN space_since INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trials ADD COLUMN given INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trials ADD COLUMN excluded INTEGER NOT NULL DEFAULT 0;
CREATE INDEX given_trials ON trials (id) WHERE given;
CREATE INDEX excluded_trials ON trials (id) WHERE excluded;
CREATE TABLE changes (request TEXT, time REAL, text TEXT, trials TEXT);  -- See ChangeRecord.
CREATE TABLE asks (trial INTEGER PRIMARY KEY, distributions TEXT, plan TEXT);  -- See AskRecord.
ALTER TABLE precedents ADD COLUMN distributions TEXT NOT NULL DEFAULT '{}';

DROP VIEW trial_results;
CREATE VIEW trial_results AS
SELECT trials.id AS trial, trials.state, trials.epochs, objective.metric,
  bests.epoch AS best_epoch,
  CASE objective.mode WHEN 'min' THEN bests.loss ELSE -bests.loss END AS best_value,
  (SELECT total(ended - started) FROM attempts WHERE attempts.trial = trials.id) AS seconds,
  nullif(trials.error, '') AS error, trials.config, trials.excluded
FROM (SELECT key AS metric, value AS mode FROM sweep, json_each(objectives) LIMIT 1) AS objective
  JOIN trials
  LEFT JOIN bests
    ON bests.trial = trials.id AND bests.metric = objective.metric AND NOT trials.excluded;
)sql";

// What a sweep of a table relied on. Only its preprocessing.json, which is in `stored`, says which
// columns it used, and by having no `edges` that it was a table of only numbers.
constexpr const char* kTableDefaultsOfFormat2 = R"sql(
UPDATE sweep SET spec = json_set(spec, '$.trainer.data.train.encoding', 'windows-1252');

UPDATE sweep SET spec = json_set(spec, '$.trainer.loss', 'cross_entropy')
WHERE json_extract(spec, '$.trainer.loss') IS NULL;

UPDATE sweep SET spec = json_set(spec, '$.trainer.data.train.features', json((
  SELECT json_group_array(CASE WHEN value GLOB '$?*' THEN '$' || value ELSE value END)
  FROM stored, json_each(file, '$.columns'))))
WHERE json_extract(spec, '$.trainer.data.train.features') IS NULL;

DELETE FROM stored WHERE json_extract(file, '$.edges') IS NOT NULL;

UPDATE sweep SET spec = json_set(spec, '$.trainer.data.scale_target', json('false'))
WHERE EXISTS (SELECT * FROM stored) AND json_extract(spec, '$.trainer.data.scale_target') IS NULL;

UPDATE sweep SET spec = json_set(spec, '$.trainer.data.stratify', json('false'))
WHERE EXISTS (SELECT * FROM stored) AND json_extract(spec, '$.trainer.data.stratify') IS NULL
  AND json_extract(spec, '$.trainer.data.validation.folds') IS NULL
  AND json_extract(spec, '$.trainer.data.test.rows') IS NULL
  AND json_type(spec, '$.trainer.data.test') IS NOT 'real';
)sql";

// What an experiment of rung.tune kept in its function's manifest, or took for granted.
constexpr const char* kTuneDefaultsOfFormat2 = R"sql(
UPDATE sweep SET spec = json_patch(spec, json_object('limits', json_object(
  'retry_errors', json('true'),
  'concurrent', (SELECT json_extract(file, '$.details.tune.cpus') FROM stored)
    / coalesce(json_extract(spec, '$.resources.cpus'), 1))));

UPDATE sweep SET spec = json_set(spec, '$.scheduler.replace_ties', json('true'))
WHERE json_extract(spec, '$.scheduler.type') = 'pbt';
)sql";

// Each leads from one format to the next. A released one never changes, and has a fixture in
// tests/fixtures.
constexpr std::array<const char*, kCatalogFormat - 1> kMigrations = {kToFormat2, kToFormat3};

// Runs `script` with a JSON file as the one row of the table `stored`, if it has something at
// `path`.
void migrate_by_file(Database& database, const Path& file, const char* path, const char* script) {
  if (std::error_code ignored; !is_regular_file(file, ignored)) return;
  database.execute_script("CREATE TEMP TABLE stored (file TEXT)");
  const bool has_it = database.execute(
                          "INSERT INTO stored SELECT ?1 WHERE CASE WHEN json_valid(?1) THEN "
                          "json_type(?1, ?2) END IS NOT NULL",
                          read_file(file), std::string(path)) > 0;
  if (has_it) database.execute_script(script);
  database.execute_script("DROP TABLE stored");
}

}  // namespace

void create_schema(Database& database) {
  database.execute_script(kTables);
  database.execute_script(kViews);
  database.execute_script(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = 1", kApplicationId));
  migrate(database, /*folder=*/nullptr);
}

void migrate(Database& database, const SweepFolder* folder) {
  for (auto format = database.integer("PRAGMA user_version"); format < kCatalogFormat; ++format) {
    database.execute_script(kMigrations.at(format - 1));
    if (format == 2 && folder != nullptr) {
      migrate_by_file(database, folder->preprocessing(), "$.columns[0]", kTableDefaultsOfFormat2);
      migrate_by_file(database, folder->function() / "function.json", "$.details.tune",
                      kTuneDefaultsOfFormat2);
    }
    database.execute_script(fmt::format("PRAGMA user_version = {}", format + 1));
  }
}

void remove_obsolete_files(const SweepFolder& folder) {
  std::error_code ignored;
  std::filesystem::remove(folder.runtime() / "key.pem", ignored);  // A killed run left it.
}

int require_known_format(const Database& database, const Path& path) {
  const std::int64_t format = database.integer("PRAGMA user_version");
  if (format > kCatalogFormat) {
    throw Error(
        "{} was written by a newer version of rung (catalog format {}; this one reads up to {}), "
        "and was left untouched. Upgrade rung to open it.",
        path.string(), format, kCatalogFormat);
  }
  if (format < 1 || database.integer("PRAGMA application_id") != kApplicationId) {
    database.fail_damaged("it is empty, or not a rung catalog");
  }
  return static_cast<int>(format);
}

}  // namespace rung
