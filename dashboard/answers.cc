#include "dashboard/answers.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "scheduler/progress/progress_json.h"
#include "storage/catalog/contenders.h"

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

Json criteria_json(const Criteria& criteria) {
  Json json = {{"repeats", criteria.repeats ? Json(*criteria.repeats) : Json()},
               {"breeds", criteria.breeds},
               {"by_last", criteria.by_last},
               {"objectives", Json::array()},
               {"tracked", Json::array()},
               {"constraints", Json::array()}};
  for (const auto& [metric, mode] : criteria.objectives) {
    json["objectives"].push_back({{"metric", metric}, {"mode", name_of(mode)}});
  }
  for (const auto& [metric, mode] : criteria.tracked) {
    json["tracked"].push_back({{"metric", metric}, {"mode", name_of(mode)}});
  }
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
  const double now = status.now;
  Json json = progress_json(catalog_, spec_, status);
  json.update(criteria_json(catalog_.criteria()));
  json["title"] = sweep_.title;
  json["now"] = now;
  json["updated"] = status.progress.updated;
  json["configurations"] = catalog_.configuration_count();
  json["runs"] = Json::array();
  for (const auto& [started, ended, slots] : catalog_.runs()) {
    json["runs"].push_back({{"started", started},
                            {"ended", std::max(started, ended.value_or(now))},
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
  Json json = status(), improvements = Json::array();
  const Json best = json["best"] = results_.best_value();
  if (!catalog_.criteria().is_plain()) {
    // No single report is a result here, so only where the sweep stands now is known.
    if (!best.is_null()) improvements.push_back(Json::array({json["epochs"], best}));
    json["improvements"] = std::move(improvements);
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
  json["improvements"] = std::move(improvements);
  return json;
}

Json SweepAnswers::standings() const {
  if (catalog_.criteria().is_plain()) return nullptr;
  Json rows = Json::array();
  visit_contenders(catalog_, catalog_.objective(), [&](const Contender& contender) {
    Json& row = rows.emplace_back();
    for (const BestEpoch& result : contender.results) row["trials"].push_back(result.trial);
    row["value"] = catalog_.ranker().value(contender.loss);
    row["maturity"] = contender.maturity == Contender::kMature ? Json() : Json(contender.maturity);
    if (contender.repeats) {
      row["mean"] = to_json(contender.repeats->mean);
      row["deviation"] = to_json(contender.repeats->deviation);
    }
    return true;
  });
  return rows;
}

std::string SweepAnswers::history() const {
  const Snapshot snapshot = catalog_.snapshot();
  return fmt::format(R"({{"standings":{},{})", to_text(standings()),
                     catalog_.history_json().substr(1));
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
  Json logs = Json::array(), last_words;
  const std::vector<AttemptRecord> attempts = catalog_.attempts(id);
  for (const AttemptRecord& attempt : attempts | std::views::reverse) {
    if (last_words.is_null() && !attempt.error.empty()) last_words = attempt.log_tail;
    for (int rank = 0; rank < spec_.resources.ranks && logs.size() < kMostLogs; ++rank) {
      const Descriptor file = sweep_.open_inside(sweep_.folder.log(attempt.id, rank));
      if (!file) continue;
      const auto [text, skipped] = file_tail(file, bytes_each);
      logs.push_back(
          {{"attempt", attempt.id.number}, {"rank", rank}, {"text", text}, {"skipped", skipped}});
    }
  }
  return {{"logs", std::move(logs)}, {"last_words", std::move(last_words)}};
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
  std::set<TrialId> telling;
  {
    const Snapshot snapshot = catalog_.snapshot();
    rows = history();
    for (TrialId id = 0, count = catalog_.trial_count(); id < count; ++id) {
      trials.emplace_back()["checkpoints"] = checkpoints(id);
    }
    catalog_.visit_best_epochs(catalog_.objective().metric, [&](const BestEpoch& best) {
      telling.insert(best.trial);
      return std::ssize(telling) < kTrialsWithLogsInReport;
    });
    for (const TrialRecord& trial :
         catalog_.trials_in(TrialState::kFailed, kTrialsWithLogsInReport)) {
      telling.insert(trial.id);
    }
  }
  for (const Json& leader : leaders.at("results")) {
    const TrialId id = leader.at("trial");
    trials[id]["result"] = results_.leaders({.trial = id}, 1);
    telling.insert(id);
  }
  for (const TrialId id : telling) trials[id].update(output(id, kReportLogBytes));
  return fmt::format(R"({{"status":{},"history":{},"leaders":{},"front":{},"trial":{}}})",
                     to_text(status()), rows, to_text(leaders), to_text(front), to_text(trials));
}

}  // namespace rung
