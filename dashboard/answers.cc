#include "dashboard/answers.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "scheduler/progress/progress_json.h"
#include "storage/catalog/history.h"
#include "storage/catalog/sweep_lock.h"

namespace rung {
namespace {

constexpr std::size_t kLiveLogBytes = 64 << 10;
constexpr std::size_t kReportLogBytes = 8 << 10;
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
  json["parameters"] = Json::array();
  for (const Parameter& parameter : spec_.space.parameters()) {
    Json& entry = json["parameters"].emplace_back();
    entry["name"] = parameter.name;
    entry["log"] = parameter.log && parameter.low > 0;  // Rounding may give a 0.
    entry["choice"] = parameter.kind == Parameter::Kind::kChoice;
  }
  return json;
}

Json SweepAnswers::summary() const {
  Json json = status();
  const Json best = json["best"] = results_.best_value();
  Json& improvements = json["improvements"] = Json::array();
  if (!catalog_.criteria().is_plain()) {
    // No single report is a result here, so only where the sweep stands now is known.
    if (!best.is_null()) improvements.push_back(Json::array({json["epochs"], best}));
    return json;
  }
  // Epochs, not seconds, compare sweeps fairly across machines and pauses.
  const Ranker ranker = catalog_.ranker();
  std::optional<double> least;
  std::int64_t epochs = 0;
  catalog_.visit_values([&](double value) {
    ++epochs;
    if (!Ranker::displaces(ranker.loss(value), least)) return;
    least = ranker.loss(value);
    improvements.push_back(Json::array({epochs, value}));
  });
  return json;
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
  json.insert(json.size() - 1, R"(,"contenders":)" + to_text(contenders()));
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

Json SweepAnswers::output(TrialId id, std::size_t bytes_each) const {
  Json logs = Json::array(), before_error;
  const std::vector<AttemptRecord> attempts = catalog_.attempts(id);
  for (const AttemptRecord& attempt : attempts | std::views::reverse) {
    if (before_error.is_null() && !attempt.error.empty()) before_error = attempt.log_tail;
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
