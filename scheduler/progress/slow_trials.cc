#include "scheduler/progress/slow_trials.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace rung {
namespace {

constexpr int kEpochsCompared = 9;
constexpr double kTimesSlower = 4;
constexpr double kSecondsOfLeeway = 3;
constexpr double kSecondsToRestart = 30;

std::optional<SlowTrial> check_attempt(const Catalog& catalog, AttemptId id, double now) {
  const TrialRecord trial = catalog.trial(id.trial);
  const std::vector<AttemptRecord> attempts = catalog.attempts(id.trial);
  const auto started = [&](const ReportRecord& report) {
    return attempts.at(report.id.attempt.number - 1).started;
  };
  const auto latest = catalog.report(id.trial, trial.epochs);
  if (!latest) return std::nullopt;

  std::vector<double> durations;
  for (auto report = latest; report && std::ssize(durations) < kEpochsCompared;) {
    auto before = catalog.report(id.trial, report->id.epoch - 1);
    durations.push_back(report->time - std::max(started(*report), before ? before->time : 0));
    report = std::move(before);
  }
  std::ranges::sort(durations);
  const double usual = durations[(durations.size() - 1) / 2];
  const bool restarting = latest->id.attempt != id;
  const double silence = now - (restarting ? attempts.at(id.number - 1).started : latest->time);
  if (silence < kTimesSlower * usual + (restarting ? kSecondsToRestart : kSecondsOfLeeway)) {
    return std::nullopt;
  }
  const bool training = trial.state == TrialState::kRunning && trial.attempts == id.number;
  return SlowTrial{id.trial, training ? std::optional(trial.epochs + 1) : std::nullopt, silence,
                   usual};
}

}  // namespace

std::vector<SlowTrial> find_slow_trials(const Catalog& catalog, const SweepStatus& status) {
  std::vector<SlowTrial> slow_trials;
  if (!status.live) return slow_trials;
  const Snapshot snapshot = catalog.snapshot();
  for (const AttemptId id : catalog.open_attempts()) {
    if (const auto slow = check_attempt(catalog, id, status.now)) slow_trials.push_back(*slow);
  }
  return slow_trials;
}

std::string describe(const SlowTrial& slow, const Cadence& cadence) {
  const std::string seconds = format_duration(slow.seconds);
  if (!slow.epoch) {
    return fmt::format("trial {} may be stuck: its loop ended {} ago, and it still holds its slot",
                       slow.trial, seconds);
  }
  return fmt::format("trial {} is slow: {}{} has taken {}, where its earlier ones took {}",
                     slow.trial, cadence.in_steps() ? "the stretch to " : "",
                     cadence.place(*slow.epoch), seconds, format_duration(slow.usual_seconds));
}

}  // namespace rung
