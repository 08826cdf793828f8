#include "dashboard/answers.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "base/event_loop.h"
#include "scheduler/progress/progress_json.h"

namespace rung {
namespace {

constexpr std::size_t kLiveLogBytes = 64 << 10;
constexpr std::size_t kReportLogBytes = 8 << 10;
constexpr std::size_t kMostLogs = 16;
constexpr int kTrialsWithLogsInReport = 50;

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

}  // namespace

SweepAnswers::SweepAnswers(const Path& folder)
    : folder_(folder), catalog_(folder_), spec_(stored_spec(catalog_)) {}

Json SweepAnswers::status() const {
  const SweepStatus status = read_status(catalog_, folder_);
  Json json = progress_json(catalog_, spec_, status);
  json["now"] = status.live ? wall_seconds() : status.progress.updated;
  json["updated"] = status.progress.updated;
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

std::string SweepAnswers::history() const { return catalog_.history_json(); }

Json SweepAnswers::checkpoints(TrialId id) const {
  Json all = Json::array();
  for (const CheckpointRecord& checkpoint : catalog_.checkpoints(id)) {
    Json& entry = all.emplace_back();
    entry["epoch"] = checkpoint.id.epoch;
    entry["metrics"] = to_json(checkpoint.metrics);
    entry["bytes"] = checkpoint.bytes();
    entry["folder"] = folder_.checkpoint(checkpoint.id).lexically_relative(folder_.root()).string();
    entry["weights"] = checkpoint.weights() != nullptr;
  }
  return all;
}

Json SweepAnswers::logs(TrialId id, std::size_t bytes_each) const {
  Json all = Json::array();
  const std::vector<AttemptRecord> attempts = catalog_.attempts(id);
  for (const AttemptRecord& attempt : attempts | std::views::reverse) {
    for (int rank = 0; rank < spec_.resources.ranks && all.size() < kMostLogs; ++rank) {
      const Descriptor file = open_inside(folder_.log(attempt.id, rank));
      if (!file) continue;
      const auto [text, skipped] = file_tail(file, bytes_each);
      Json& entry = all.emplace_back();
      entry["attempt"] = attempt.id.number;
      entry["rank"] = rank;
      entry["text"] = text;
      entry["skipped"] = skipped;
    }
  }
  return all;
}

Json SweepAnswers::trial(TrialId id) const {
  catalog_.trial(id);
  Json json;
  json["checkpoints"] = checkpoints(id);
  json["logs"] = logs(id, kLiveLogBytes);
  return json;
}

Descriptor SweepAnswers::weights(TrialId id, std::int64_t epoch) const {
  for (const CheckpointRecord& checkpoint : catalog_.checkpoints(id)) {
    if (checkpoint.id.epoch != epoch || checkpoint.weights() == nullptr) continue;
    const Path folder = folder_.checkpoint(checkpoint.id);
    Descriptor file = open_inside(folder / kWeightsFile);
    if (file && !find_fault(folder, {*checkpoint.weights()})) return file;
  }
  throw InputError(
      "trial {} has no intact weights of epoch {}. Better ones may have replaced them; if not, see "
      "`rung verify`.",
      id, epoch);
}

Descriptor SweepAnswers::open_inside(const Path& path) const {
  std::error_code missing;
  const Path real = std::filesystem::canonical(path, missing);
  const bool inside = real.string().starts_with((folder_.root() / "").string());
  if (!inside || !std::filesystem::is_regular_file(real, missing)) return {};
  return Descriptor(::open(real.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

std::string SweepAnswers::all() const {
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
  for (const TrialId id : telling) trials[id]["logs"] = logs(id, kReportLogBytes);
  return fmt::format(R"({{"status":{},"history":{},"trial":{}}})", to_text(status()), rows,
                     to_text(trials));
}

}  // namespace rung
