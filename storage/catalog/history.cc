#include "storage/catalog/history.h"

#include <fmt/compile.h>

#include "base/dotted_names.h"
#include "base/errors.h"
#include "base/json.h"
#include "storage/catalog/status.h"

// The page asks for all of this every second, so stored text is passed along wherever it can be,
// without building values of it.

namespace rung {
namespace {

std::string quoted_leaves(const Database& database, std::string_view mapping) {
  try {
    return to_text(to_text(flattened(parse_json(mapping, "a row"))));
  } catch (const InputError& error) {
    database.fail_damaged(error.what());
  }
}

void append_trials(std::string& json, const Catalog& catalog, bool live) {
  const Database& database = catalog.database();
  Rows row = database.query(
      R"sql(SELECT state, epochs, config, notes, json_object(
          'id', id, 'reason', reason, 'epochs', epochs, 'bestEpoch', bests.epoch, 'error', error,
          'excluded', excluded, 'configuration', coalesce(configuration, id), 'repeat', coalesce(repeat, 0),
          'parent', parent, 'bornAt', iif(parent IS NULL, 0, origins.epoch))
        FROM trials LEFT JOIN bests ON bests.trial = id AND metric = ?
          LEFT JOIN origins ON origins.trial = id LEFT JOIN notes ON notes.trial = id
        ORDER BY id)sql",
      catalog.objective().metric);
  for (const char* comma = ""; row.next(); comma = ",") {
    const TrialRecord trial{.state = from_name<TrialState>(row.view(0)),
                            .epochs = row.small_integer(1)};
    json += fmt::format(R"({}{{"state":"{}","config":{},"notes":{},{})", comma,
                        name_of(present_state(trial, live)), quoted_leaves(database, row.view(2)),
                        row.is_null(3) ? R"("{}")" : quoted_leaves(database, row.view(3)),
                        row.view(4).substr(1));
  }
}

void append_reports(std::string& json, const Database& database) {
  Rows row =
      database.query("SELECT trial, epoch, step, time, metrics, json_valid(metrics) FROM reports");
  for (const char* comma = ""; row.next(); comma = ",") {
    if (row.integer(5) == 0) database.fail_damaged("a report is not valid JSON");
    fmt::format_to(std::back_inserter(json), FMT_COMPILE("{}[{},{},{},{:.3f},{}]"), comma,
                   row.integer(0), row.integer(1), row.integer(2), row.real(3), row.view(4));
  }
}

}  // namespace

std::string history_json(const Catalog& catalog, bool live) {
  const Snapshot snapshot = catalog.snapshot();
  Rows attempts = catalog.database().query(R"sql(SELECT json_group_array(json_object(
      'id', trial, 'number', attempt, 'slot', slot, 'fromEpoch', from_epoch,
      'started', round(started, 3), 'ended', round(ended, 3), 'cause', cause, 'error', error,
      'gpus', coalesce(gpus, ''), 'peakGpuMemory', peak_gpu_memory))
    FROM attempts)sql");
  attempts.next();
  std::string json = fmt::format(R"({{"attempts":{},"trials":[)", attempts.view(0));
  append_trials(json, catalog, live);
  json += R"(],"reports":[)";
  append_reports(json, catalog.database());
  json += "]}";
  return json;
}

}  // namespace rung
