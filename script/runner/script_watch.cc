#include "script/runner/script_watch.h"

#include <csignal>

#include "base/clock.h"

namespace rung {
namespace {

// These say how long a report waits. No pairing of weights with an epoch depends on them.
constexpr double kShortestTick = 0.01;
constexpr double kTicksPerLook = 50;  // So that looking takes little of the script's CPU.
constexpr double kSecondsForAFirstSave = 0.25;
constexpr double kSecondsForMoreValues = 1;
// After its first value a script gets this share of its time so far in which to end, since it may
// only be listing its results.
constexpr double kShareOfTimeToEnd = 0.1;
constexpr double kLeastSecondsToEnd = 0.03;
constexpr double kMostSecondsToEnd = 1;
// After so many values without training, a script that has a model is taken for any other program.
constexpr int kMostValuesBeforeTraining = 3;

}  // namespace

ScriptWatch::ScriptWatch(const ScriptView& script, WitnessLink& witness, bool has_other_ranks)
    : script_(script),
      witness_(witness),
      has_other_ranks_(has_other_ranks),
      pairing_(script.spec, script.epochs, script.files),
      started_(monotonic_seconds()),
      next_tick_(started_ + kLeastSecondsToEnd) {}

void ScriptWatch::follow() {
  ScriptProcess& process = script_.process;
  while (true) {
    script_.output.feed(process.wait(next_tick_ - monotonic_seconds(), witness_.descriptors()));
    if (process.status()) return on_exit();
    if (!witnessed_) take_values();
    if (monotonic_seconds() >= next_tick_) on_tick();
    witnessed_ ? witnessed_->on_wake() : report();
    process.proceed();
    if (!script_.epochs.must_end_script()) hear_witness();
    if (script_.epochs.must_end_script()) {
      // While it waits for us, it saves nothing more over what we have seen.
      return process.terminate([this] { witness_.hang_up(); });
    }
  }
}

void ScriptWatch::hear_witness() {
  const std::optional<Json> message = witness_.receive();
  if (!message) return;
  if (message->contains("error")) {
    witness_.hang_up();
    if (witnessed_) witnessed_->on_witness_lost();
    return script_.epochs.warn("rung could no longer watch the script from inside: " +
                               message->at("error").get<std::string>());
  }
  script_.output.feed(script_.process.wait(0));  // All that it printed before it spoke.
  if (!witnessed_) {
    script_.table.refresh(false);
    take_values();
    if (message->value("trains", false)) witnessed_.emplace(script_, witness_);
  } else {
    witnessed_->on_talk(*message);
  }
  if (script_.epochs.must_end_script()) return;
  witness_.send({{"go", true}});
  script_.process.proceed();
}

void ScriptWatch::take_values() {
  EpochReporter& epochs = script_.epochs;
  const std::vector<Shown>& shown =
      script_.table.shown().empty() ? script_.output.shown() : script_.table.shown();
  const int count = static_cast<int>(shown.size());
  if (epochs.count() > 0) epochs.replace_latest(shown[epochs.count() - 1]);
  if (count == epochs.count()) return;
  last_value_ = monotonic_seconds();
  if (epochs.count() == 0) first_value_ = last_value_;
  // Output that was held back says nothing of what came first.
  if (count > epochs.count() + 1) ahead_ = count - 1;
  if (ahead_ > 0 || shown.back().source != Shown::Source::kLine || script_.process.status())
    pairing_.lose_order();
  script_.files.look(script_.process.open_files());
  while (epochs.count() < count) {
    epochs.add(shown[epochs.count()]);
    pairing_.on_epoch(script_.files.take_saves());
  }
  next_tick_ = count == 1 ? last_value_ + kLeastSecondsToEnd
                          : std::min(next_tick_, last_value_ + kShortestTick);
}

void ScriptWatch::on_tick() {
  const double began = monotonic_seconds();
  if (reads_table()) script_.table.refresh(false);
  if (!witnessed_) {
    // Frozen, it cannot print or begin to write between one look and the next.
    script_.output.feed(script_.process.freeze());
    take_values();
    script_.files.look(script_.process.open_files());
    pairing_.on_look();
  }
  // While no report waits, there is only a save in mid-epoch to notice.
  const bool is_urgent =
      reads_table() || (!witnessed_ && script_.epochs.reported() < script_.epochs.count());
  next_tick_ = monotonic_seconds() + std::clamp(kTicksPerLook * (monotonic_seconds() - began),
                                                (is_urgent ? 1 : 20) * kShortestTick, 1.0);
}

bool ScriptWatch::lacks_weights() const {
  const EpochReporter& epochs = script_.epochs;
  return epochs.lacks_weights(epochs.best()) || epochs.lacks_weights(epochs.count());
}

bool ScriptWatch::awaits_more() const {
  const double waited = monotonic_seconds() - last_value_;
  // What follows the metric in wandb.log is a guess, and not worth a whole epoch's delay.
  if (!script_.output.is_latest_complete() &&
      !(script_.spec.wandb && waited > kSecondsForMoreValues))
    return true;
  if (pairing_.expects_a_save()) return true;
  // The last report ends the trial, so it waits for any weights that the script leaves at its end.
  if (script_.epochs.is_at_its_end() && lacks_weights()) return true;
  // Whether the script saves after it prints shows only when it first does.
  const bool may_save_next =
      script_.epochs.count() == 1 && !script_.epochs.has_weights(1) && !reads_table();
  return may_save_next && (script_.spec.can_pause() || waited < kSecondsForAFirstSave);
}

void ScriptWatch::report() {
  EpochReporter& epochs = script_.epochs;
  if (epochs.reported() >= epochs.count()) return;
  if (witness_.is_connected() && epochs.count() <= kMostValuesBeforeTraining) return;
  const double time_to_end = std::clamp(kShareOfTimeToEnd * (first_value_ - started_),
                                        kLeastSecondsToEnd, kMostSecondsToEnd);
  if (!script_.spec.can_pause() && !has_other_ranks_ &&
      monotonic_seconds() < first_value_ + time_to_end)
    return;
  epochs.report_up_to(ahead_, true);
  epochs.report_up_to(awaits_more() ? epochs.count() - 1 : epochs.count());
}

void ScriptWatch::on_exit() {
  EpochReporter& epochs = script_.epochs;
  const ExitStatus status = *script_.process.status();
  script_.output.finish();
  if (witnessed_) {
    witnessed_->on_exit();
  } else {
    script_.files.look({});
    if (script_.output.shown().empty() && !reads_table() && script_.spec.patterns.empty() &&
        !script_.spec.wandb)
      script_.table.discover(script_.files.other_files());
    script_.table.refresh(status.ok());
    take_values();
    if (status.ok()) pairing_.on_exit(script_.table.goes_on());
  }
  if (const auto summary = script_.output.summary(); summary && status.ok())
    epochs.add_summary(*summary);
  // A report may be the one that ends the trial, and then no retry would make up for its weights.
  const bool was_cut_off = status.signal == SIGKILL || status.signal == SIGTERM;
  if (!was_cut_off || !lacks_weights()) epochs.report_up_to(epochs.count(), status.ok());
  if (!status.ok()) throw ScriptFailed{status, script_.output.last_words()};
  if (epochs.count() > 0 || epochs.reported() > 0 || epochs.resumes()) return;
  if (witnessed_ && !script_.output.shown().empty()) {
    throw NoMetric("the script printed {} only before it trained; have it validate afterwards.",
                   epochs.ranker().metric());
  }
  throw NoMetric(reads_table() ? script_.table.no_metric_error()
                               : script_.output.no_metric_error());
}

}  // namespace rung
