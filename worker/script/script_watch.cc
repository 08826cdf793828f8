#include "worker/script/script_watch.h"

#include "base/clock.h"
#include "base/errors.h"

namespace rung {
namespace {

constexpr double kShortestTick = 0.02;
constexpr double kTicksPerLook = 50;  // So that looking takes little of the script's CPU.
constexpr double kSecondsToSettle = 0.05;
constexpr double kSecondsForMoreValues = 1;

constexpr const char* kUnclearOnTheWay =
    "rung cannot tell which epoch some of the script's saves belong to, and keeps none of those. "
    "If it saves once in an epoch, say when in the `script` section: `saves: before` or `saves: "
    "after` it prints the metric.";
constexpr const char* kUnclearAtTheEnd =
    "rung cannot tell which epoch's weights the script left, so they are only in the trial's "
    "output/ folder. Say which in the `script` section, or with --set: script.holds=last or "
    "script.holds=best.";

SweepObjective objective_of(const Json& trial) {
  return {trial.at("metric"), trial.at("mode") == "max" ? Mode::kMax : Mode::kMin};
}

}  // namespace

ScriptWatch::ScriptWatch(const ScriptSpec& spec, TrialLink& link, SavedFiles& files,
                         const Path& folder, Path drafts, int first_epoch)
    : spec_(spec),
      link_(link),
      files_(files),
      drafts_(std::move(drafts)),
      first_epoch_(first_epoch),
      already_reported_(link.epoch()),
      ranker_(objective_of(link.trial())),
      output_(spec, ranker_.metric(), link.trial().at("max_epochs")),
      pairing_(spec, wall_seconds()) {
  if (!spec.metrics_file.empty()) file_.emplace(folder, spec.metrics_file, ranker_.metric());
}

void ScriptWatch::follow(ScriptProcess& script) {
  const int max_epochs = link_.trial().at("max_epochs");
  while (true) {
    output_.feed(script.wait(next_tick_ - monotonic_seconds()));
    if (script.status()) return on_exit(script);
    const int seen_before = seen_;
    on_new_epochs(script);
    if (monotonic_seconds() >= next_tick_) on_tick(script);
    report_up_to(must_wait() ? seen_ - 1 : seen_);
    // One that has reached max_epochs may yet save, and end by itself.
    const bool may_finish = link_.epoch() == max_epochs && first_epoch_ + seen_ == max_epochs;
    if (link_.is_over() && !may_finish) return script.terminate();
    if (seen_ > seen_before) pairing_.on_release(wall_seconds());
    script.proceed();
  }
}

void ScriptWatch::look_at_files(const ScriptProcess& script) {
  if (files_.look(script.open_files())) last_change_ = monotonic_seconds();
}

void ScriptWatch::on_new_epochs(ScriptProcess& script) {
  const int count = static_cast<int>(epochs().size());
  if (count == seen_) return;
  last_epoch_ = monotonic_seconds();
  look_at_files(script);
  if (const auto save = files_.save();
      seen_ == 0 && save && pairing_.is_setup(*save, wall_seconds()))
    files_.disregard_save();
  // Output that was held back says nothing of what came first, and nor does a file still being
  // written.
  if (count > seen_ + 1 || !output_.is_timely() || (files_.save() && files_.is_being_written()))
    pairing_.lose_order();
  while (seen_ < count) {
    keep(pairing_.on_line(ranker_.loss(epochs()[seen_++]), wall_seconds(), files_.save()));
    files_.begin_next_save(false);
  }
  pairing_.on_release(wall_seconds());  // Copying may have taken a while.
}

void ScriptWatch::on_tick(ScriptProcess& script) {
  const double began = monotonic_seconds();
  if (file_) {
    file_->refresh(false);
    on_new_epochs(script);
  } else {
    // Frozen, it cannot print or begin to write between one look and the next.
    output_.feed(script.freeze());
    on_new_epochs(script);
    look_at_files(script);
    const auto save = files_.save();
    if (save && files_.settles_by_itself() && !files_.is_being_written() &&
        began - last_change_ > kSecondsToSettle) {
      if (const auto answer = pairing_.on_settled(*save)) {
        keep(*answer);
        files_.begin_next_save(true);
      }
    }
  }
  // While no report waits, there is only a save in mid-epoch to notice.
  const double pause = file_ || must_wait() ? kShortestTick : 10 * kShortestTick;
  next_tick_ =
      monotonic_seconds() + std::clamp(kTicksPerLook * (monotonic_seconds() - began), pause, 1.0);
}

bool ScriptWatch::must_wait() const {
  if (first_epoch_ + seen_ <= link_.epoch()) return false;
  const double until = pairing_.wait_until();
  // What follows the metric in wandb.log is a guess, and not worth a whole epoch's delay.
  const bool overdue = spec_.wandb && monotonic_seconds() > last_epoch_ + kSecondsForMoreValues;
  return (!output_.is_latest_complete() && !overdue) || wall_seconds() < until ||
         (until > 0 && files_.save());
}

void ScriptWatch::on_exit(ScriptProcess& script) {
  has_ended_ = true;
  output_.finish();
  const ExitStatus status = *script.status();
  if (file_) file_->refresh(status.ok());
  // Only an unfinished line can be left unread, and it may have been begun before any save.
  if (std::ssize(epochs()) > seen_) pairing_.lose_order();
  on_new_epochs(script);
  look_at_files(script);
  if (const auto saved = files_.unkept_since(); saved && status.ok() && seen_ > 0) {
    keep(pairing_.on_exit(*saved, files_.save()), true);
  }
  report_up_to(seen_);
  if (!status.ok()) throw ScriptFailed{status, output_.last_words()};
  if (link_.epoch() == 0) throw Error(file_ ? file_->no_metric_error() : output_.no_metric_error());
}

void ScriptWatch::keep(const WeightsPairing::Answer& answer, bool at_exit) {
  // With metrics from a file, or a script that says what it leaves, the end will tell.
  const bool end_tells = file_ || spec_.holds != ScriptSpec::Holds::kUnstated || has_ended_;
  if (answer.unclear && (at_exit || (!end_tells && !std::exchange(warned_, true)))) {
    link_.warn(at_exit ? kUnclearAtTheEnd : kUnclearOnTheWay);
  }
  const int epoch = first_epoch_ + answer.epoch.value_or(0);
  if (!answer.epoch || epoch <= already_reported_ || (link_.is_over() && epoch > link_.epoch()))
    return;
  const Path draft = drafts_ / std::to_string(epoch);
  files_.copy_to(draft);
  if (epoch > link_.epoch()) {
    weights_[epoch] = draft;
  } else {
    link_.attach(epoch, draft);
  }
}

void ScriptWatch::report_up_to(int epoch) {
  while (!link_.is_over() && link_.epoch() < first_epoch_ + epoch) {
    const auto weights = weights_.extract(link_.epoch() + 1);
    link_.give_cue(TrialLink::Cue::kReport);
    link_.report(epochs()[link_.epoch() - first_epoch_], weights ? weights.mapped() : Path());
  }
  if (must_wait()) next_tick_ = std::min(next_tick_, monotonic_seconds() + kShortestTick);
}

}  // namespace rung
