#include "dashboard/answers.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/dotted_names.h"
#include "dashboard/failure_output.h"
#include "scheduler/progress/progress_json.h"
#include "scheduler/progress/slow_trials.h"
#include "scheduler/search/growing_space.h"
#include "storage/catalog/history.h"
#include "storage/catalog/sweep_lock.h"

namespace rung {
namespace {

constexpr std::size_t kLiveLogBytes = 64 << 10;
constexpr std::size_t kReportLogBytes = 8 << 10;
constexpr std::size_t kFailureLogBytes = 128 << 10;
constexpr std::size_t kMostLogs = 16;
constexpr int kTrialsWithLogsInReport = 50;
constexpr int kLeadersInReport = 10;  // Each one's weights are read, to check them.

// The last whole lines of a file that fit in `limit`, and how many bytes came before them.
std::pair<std::string, std::int64_t> file_tail(const Descriptor& file, std::size_t limit) {
  const off_t size = std::max<off_t>(0, ::lseek(file.get(), 0, SEEK_END));
  std::string text(std::min<std::size_t>(size, limit), '\0');
  const off_t start = size - std::ssize(text);
  text.resize(std::max<ssize_t>(0, ::pread(file.get(), text.data(), text.size(), start)));
  const std::size_t line = text.find('\n') + 1;
  if (start > 0 && line < text.size()) text.erase(0, line);
  return {text, size - std::ssize(text)};
}

Json objectives_json(const std::vector<SweepObjective>& objectives) {
  Json json = Json::array();
  for (const auto& [metric, mode] : objectives) {
    json.push_back({{"metric", metric}, {"mode", name_of(mode)}});
  }
  return json;
}

Json criteria_json(const Criteria& criteria) {
  Json json = {{"repeats", or_null(criteria.repeats)},
               {"breeds", criteria.breeds},
               {"by_last", criteria.by_last},
               {"is_plain", criteria.is_plain()},
               {"objectives", objectives_json(criteria.objectives)},
               {"tracked", objectives_json(criteria.tracked)},
               {"constraints", Json::array()}};
  for (const Constraint& constraint : criteria.constraints) {
    json["constraints"].push_back({{"metric", constraint.metric},
                                   {"relation", constraint.relation},
                                   {"bound", constraint.bound},
                                   {"text", constraint.text()}});
  }
  return json;
}

// The KEY of `rung set` for a place in the sweep file.
std::string key_at(Json::json_pointer place) {
  std::string key = place.back();
  for (place.pop_back(); !place.empty(); place.pop_back()) key.insert(0, place.back() + '.');
  return key;
}

Json axis_json(const Parameter& parameter) {
  return {{"name", parameter.name},
          {"log", parameter.log && parameter.low > 0},  // Rounding may give a 0.
          {"choice", parameter.kind == Parameter::Kind::kChoice}};
}

// Each as it was first asked for, so that its axis stays the same while the sweep runs.
Json asked_json(const Catalog& catalog) {
  Json json = Json::array();
  std::set<std::string> names;
  for (const auto& [trial, record] : catalog.asks()) {
    for (const auto& [name, distribution] : record.distributions.items()) {
      if (names.insert(name).second) json.push_back(axis_json(parse_asked(name, distribution)));
    }
  }
  return json;
}

// A range also has its `bounds` as the sweep file writes them, and the `key` that sets them.
Json parameter_json(const Parameter& parameter) {
  Json json = axis_json(parameter);
  for (const char* range : {"uniform", "loguniform", "int"}) {
    if (!parameter.written.contains(range)) continue;
    json["key"] = key_at(Json::json_pointer(parameter.pointer) / range);
    json["bounds"] = parameter.written.at(range);
  }
  return json;
}

// What the page needs to offer changes to the search.
Json search_json(const Catalog& catalog, const SweepSpec& spec) {
  Json json = {{"to_draw", catalog.settings().trials},
               {"drawn", catalog.drawn_count()},
               {"is_grid", spec.search.kind == SearchKind::kGrid},
               {"is_open_ended", spec.is_open_ended()},
               {"parameters", Json::array()},
               {"derived", Json::array()}};
  for (const Parameter& parameter : spec.space.parameters())
    json["parameters"].push_back(parameter_json(parameter));
  const Json file = catalog.sweep_file();
  if (file.contains("derived") && file.at("derived").is_object()) {
    const Json derived = flattened(file.at("derived"));
    for (const auto& [name, formula] : derived.items()) json["derived"].push_back(name);
  }
  return json;
}

Json baseline_json(const Catalog& catalog) {
  const std::optional<BaselineResult> baseline = baseline_of(catalog, catalog.objective());
  if (!baseline) return nullptr;
  return {{"value", or_null(baseline->value)}, {"is_whole", baseline->is_whole}};
}

}  // namespace

SweepAnswers::SweepAnswers(const OpenSweep& sweep, const SweepResults& results)
    : sweep_(sweep), catalog_(sweep.catalog), results_(results), spec_(stored_spec(catalog_)) {}

Json SweepAnswers::status() const {
  const SweepStatus status = read_status(catalog_, sweep_.folder);
  Json json = progress_json(catalog_, spec_, status);
  json.update(criteria_json(catalog_.criteria()));
  json["title"] = sweep_.title;
  json["now"] = status.now;
  json["updated"] = status.progress.updated;
  json["configurations"] = catalog_.configuration_count();
  json["runs"] = Json::array();
  for (const auto& [started, ended, slots] : catalog_.runs()) {
    json["runs"].push_back({{"started", started},
                            {"ended", std::max(started, ended.value_or(status.now))},
                            {"slots", slots}});
  }
  json.update(search_json(catalog_, spec_));
  json["baseline"] = baseline_json(catalog_);
  // In the words of `rung status`.
  json["slow"] = Json::array();
  for (const SlowTrial& slow : find_slow_trials(catalog_, status))
    json["slow"].push_back({{"trial", slow.trial}, {"text", describe(slow, catalog_.cadence())}});
  return json;
}

Json SweepAnswers::summary() const {
  Json json = status();
  json.update(results_.best_value());
  json["improvements"] = catalog_.criteria().is_plain() ? improvements() : Json::array();
  return json;
}

// Epochs and steps, not seconds, compare sweeps fairly across machines and pauses.
Json SweepAnswers::improvements() const {
  const Snapshot snapshot = catalog_.snapshot();
  const Ranker ranker = catalog_.ranker();
  const std::set<TrialId> excluded = catalog_.excluded_trials();
  Json found = Json::array();
  std::optional<double> least;
  std::int64_t reports = 0, trained = 0;
  std::map<TrialId, std::int64_t> last_steps;
  // A program may report before or after a step that is due, and the last stretch may be short.
  const auto steps_in = [&](const ReportRecord& report) {
    const TrialId trial = report.id.attempt.trial;
    const auto [last, is_first] = last_steps.try_emplace(trial, 0);
    if (const Origin origin = is_first ? catalog_.origin(trial) : Origin(); origin.parent)
      last->second = catalog_.reached(*origin.parent, origin.epoch);
    return report.step - std::exchange(last->second, report.step);
  };
  catalog_.visit_reports(std::nullopt, [&](const ReportRecord& report) {
    ++reports;
    trained += catalog_.cadence().in_steps() ? steps_in(report) : 1;
    const std::optional<double> loss = ranker.loss(report.metrics);
    if (excluded.contains(report.id.attempt.trial) || !Ranker::displaces(loss, least)) return;
    least = loss;
    found.push_back(Json::array({reports, trained, ranker.value(*loss)}));
  });
  return found;
}

Json SweepAnswers::contenders() const {
  const Ranker ranker = catalog_.ranker();
  Json rows = Json::array();
  visit_contenders(catalog_, catalog_.objective(), [&](const Contender& contender) {
    Json& row = rows.emplace_back();
    for (const BestEpoch& result : contender.results) row["trials"].push_back(result.trial);
    row["value"] = ranker.value(contender.loss);
    if (contender.maturity != Contender::kMature) row["maturity"] = contender.maturity;
    if (contender.repeats) {
      row["mean"] = to_json(contender.repeats->mean);
      row["deviation"] = to_json(contender.repeats->deviation);
    }
    return true;
  });
  return rows;
}

std::string SweepAnswers::history() const {
  const bool live = SweepLock::is_held(sweep_.folder);
  const Snapshot snapshot = catalog_.snapshot();
  std::string json = history_json(catalog_, live);
  json.insert(json.size() - 1, fmt::format(R"(,"contenders":{},"asked":{})", to_text(contenders()),
                                           to_text(asked_json(catalog_))));
  return json;
}

Json SweepAnswers::checkpoints(TrialId id) const {
  Json all = Json::array();
  for (const CheckpointRecord& checkpoint : catalog_.checkpoints(id)) {
    Json& entry = all.emplace_back();
    entry["epoch"] = checkpoint.id.epoch;
    entry["metrics"] = to_json(checkpoint.metrics);
    entry["bytes"] = checkpoint.bytes();
    entry["folder"] = sweep_.relative(sweep_.folder.checkpoint(checkpoint.id));
    const auto measured = MeasuredWeights::of(checkpoint, sweep_.folder.checkpoint(checkpoint.id));
    entry["weights"] = !measured.file.empty() && !measured.is_one_of_several;
  }
  return all;
}

// The catalog has only the last few kilobytes, which a deep traceback overruns. They tell which
// rank's log to read on in.
std::string SweepAnswers::printed_before_end(const AttemptRecord& attempt) const {
  for (int rank = 0; rank < spec_.resources.ranks && !attempt.log_tail.empty(); ++rank) {
    const Descriptor file = sweep_.open_inside(sweep_.folder.log(attempt.id, rank));
    const std::string text = file ? file_tail(file, kFailureLogBytes).first : "";
    if (const std::size_t tail = text.rfind(attempt.log_tail); tail != std::string::npos)
      return text.substr(0, tail + attempt.log_tail.size());
  }
  return attempt.log_tail;
}

Json SweepAnswers::output(TrialId id, std::size_t bytes_each) const {
  Json logs = Json::array(), before_error;
  const std::vector<AttemptRecord> attempts = catalog_.attempts(id);
  for (const AttemptRecord& attempt : attempts | std::views::reverse) {
    if (before_error.is_null() && !attempt.error.empty()) {
      const auto [text, is_traceback] = failure_output(printed_before_end(attempt), attempt);
      before_error = {{"text", text}, {"is_traceback", is_traceback}};
    }
    for (int rank = 0; rank < spec_.resources.ranks && logs.size() < kMostLogs; ++rank) {
      const Descriptor file = sweep_.open_inside(sweep_.folder.log(attempt.id, rank));
      if (!file) continue;
      const auto [text, skipped] = file_tail(file, bytes_each);
      logs.push_back(
          {{"attempt", attempt.id.number}, {"rank", rank}, {"text", text}, {"skipped", skipped}});
    }
  }
  return {{"logs", std::move(logs)}, {"before_error", std::move(before_error)}};
}

Json SweepAnswers::trial(TrialId id) const {
  Json json = {{"result", results_.leaders({.trial = id}, 1)}, {"checkpoints", checkpoints(id)}};
  json.update(output(id, kLiveLogBytes));
  return json;
}

std::string SweepAnswers::all() const {
  // First, so that the history holds every trial that they name.
  const Json leaders = results_.leaders({}, kLeadersInReport), front = results_.front({});
  Json trials = Json::array();
  std::string rows;
  std::set<TrialId> with_logs;
  {
    const Snapshot snapshot = catalog_.snapshot();
    rows = history();
    for (TrialId id = 0, count = catalog_.trial_count(); id < count; ++id) {
      trials.emplace_back()["checkpoints"] = checkpoints(id);
    }
    catalog_.visit_best_epochs(catalog_.objective().metric, [&](const BestEpoch& best) {
      with_logs.insert(best.trial);
      return std::ssize(with_logs) < kTrialsWithLogsInReport;
    });
    for (const TrialRecord& trial :
         catalog_.trials_in(TrialState::kFailed, kTrialsWithLogsInReport)) {
      with_logs.insert(trial.id);
    }
  }
  for (const Json& leader : leaders.at("results")) {
    const TrialId id = leader.at("trial");
    trials[id]["result"] = results_.leaders({.trial = id}, 1);
    with_logs.insert(id);
  }
  for (const TrialId id : with_logs) trials[id].update(output(id, kReportLogBytes));
  return fmt::format(R"({{"status":{},"history":{},"leaders":{},"front":{},"trial":{}}})",
                     to_text(status()), rows, to_text(leaders), to_text(front), to_text(trials));
}

}  // namespace rung
