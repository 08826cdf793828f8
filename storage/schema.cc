#include "storage/schema.h"

#include "base/errors.h"

namespace rung {
namespace {

constexpr int kApplicationId = 0x72756E67;  // "rung"

// A released format never changes: a new one needs a migration, and a fixture in tests/fixtures.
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
CREATE INDEX rung_results_by_epoch ON rung_results (epoch);

CREATE TABLE checkpoints (
  trial INTEGER, epoch INTEGER, attempt INTEGER, metrics TEXT NOT NULL, files TEXT NOT NULL,
  PRIMARY KEY (trial, epoch)) WITHOUT ROWID;

CREATE TABLE bests (               -- Each trial's best epoch for each objective.
  trial INTEGER, metric TEXT, epoch INTEGER, loss REAL NOT NULL,
  PRIMARY KEY (trial, metric)) WITHOUT ROWID;
CREATE INDEX bests_by_loss ON bests (metric, loss, trial);

CREATE TABLE jobs (id TEXT PRIMARY KEY, state TEXT, reason TEXT);

INSERT INTO sweep DEFAULT VALUES;
INSERT INTO progress VALUES ('interrupted', '', 0, 0, 0, 0);
)sql";

}  // namespace

void create_schema(Database& database) {
  database.execute_script(kTables);
  database.execute_script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                      kApplicationId, kCatalogFormat));
}

void require_known_format(const Database& database, const Path& path) {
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
}

}  // namespace rung
