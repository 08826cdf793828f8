#include "scheduler/control/controller.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "scheduler/control/resume_jump.h"

namespace rung {
namespace {

// Preemptions use no retry, but a trial that no job lasts long enough for must end some time.
constexpr int kPreemptionsToMention = 3;
constexpr std::size_t kMostTopicsMentioned = 100;

TrialRecord requeued(TrialRecord trial) {
  trial.state = trial.epochs > 0 ? TrialState::kPaused : TrialState::kPending;
  trial.reason = StopReason::kNone;
  return trial;
}

TrialRecord stopped(TrialRecord trial, StopReason reason) {
  trial.state = TrialState::kStopped;
  trial.reason = reason;
  return trial;
}

TrialRecord failed(TrialRecord trial, const std::string& error) {
  trial.state = TrialState::kFailed;
  trial.error = error;
  return trial;
}

TrialRecord forgiven(TrialRecord trial) {
  trial.retries = 0;
  trial.error.clear();
  return trial;
}

// Puts the catalog as a new run should find it, and returns how the last one ended.
SweepProgress recover(CatalogWriter& catalog, const ControllerOptions& options) {
  SweepProgress earlier = catalog.progress();
  if (earlier.state == SweepState::kRunning) {
    catalog.end_open_attempts(earlier.updated, "the scheduler stopped without warning");
  }
  for (TrialRecord& trial : catalog.trials()) {
    const bool retried = options.retry_failed && trial.state == TrialState::kFailed;
    const bool revived = !options.request && trial.reason == StopReason::kSweepEnded;
    if (retried) trial = forgiven(trial);
    if (retried || revived || trial.state == TrialState::kRunning) {
      catalog.update_trial(requeued(trial));
    }
  }
  return earlier;
}

}  // namespace

Controller::Controller(const SweepSpec& spec, CatalogWriter& catalog,
                       const ControllerOptions& options, double now)
    : spec_(spec),
      catalog_(catalog),
      options_(options),
      ranker_(spec.objective()),
      earlier_(recover(catalog, options)),
      progress_{.epochs = earlier_.epochs,
                .started = now,
                .epochs_at_start = earlier_.epochs,
                .updated = now},
      board_(spec, catalog),
      keeper_(catalog, board_),
      common_fault_(spec.space, spec.search.kind == SearchKind::kGrid) {
  if (earlier_.state == SweepState::kRunning) {
    for (const TrialRecord& trial : board_.trials()) keeper_.mark_folder_stale(trial.id);
  }
  if (options_.request) accept_request();
  catalog_.visit_best_epochs(spec_.objective().metric, [this](const BestEpoch& best) {
    halt_if_on_target(best.loss);
    return false;
  });
  catalog_.set_progress(progress_);
}

void Controller::accept_request() {
  const auto [id, epochs] = *options_.request;
  TrialRecord trial = catalog_.trial(id);
  const auto checkpoints = catalog_.checkpoints(id);
  const int saved = checkpoints.empty() ? 0 : checkpoints.back().id.epoch;
  // Asking for the epoch that it has reached regains weights that were pruned or lost.
  if (epochs < trial.epochs || epochs == saved) {
    throw InputError(
        "trial {} has already reached epoch {}; --epochs names a later epoch to train "
        "on to.",
        id, trial.epochs);
  }
  if (epochs == trial.epochs) trial.epochs = saved;
  trial.goal = epochs;
  trial.requested = true;
  board_.update(requeued(forgiven(trial)));
}

std::int64_t Controller::epochs_left() const {
  if (!spec_.limits.total_epochs || options_.request) return INT_MAX;
  std::int64_t left = *spec_.limits.total_epochs - progress_.epochs;
  for (const auto& [id, attempt] : open_)
    left -= std::max(0, attempt.verdict.until - attempt.epoch);
  return std::max<std::int64_t>(left, 0);
}

int Controller::patience_ends(const TrialRecord& trial) const {
  if (!spec_.patience || trial.requested) return INT_MAX;
  const auto best = catalog_.best_epoch(trial.id, spec_.objective().metric);
  return (best ? best->epoch : 0) + *spec_.patience;
}

// The first epoch at which anything could end the trial. Up to it, no trainer waits for us.
int Controller::grant(const TrialRecord& trial) const {
  const std::int64_t affordable = trial.epochs + epochs_left();
  const int wanted = std::min(trial.goal, std::max(patience_ends(trial), trial.epochs + 1));
  return static_cast<int>(std::min<std::int64_t>(affordable, wanted));
}

std::int64_t Controller::launchable(std::int64_t most) const {
  if (is_halted()) return 0;
  if (options_.request) return board_.is_due(options_.request->trial) ? 1 : 0;
  return board_.available(std::min(most, epochs_left()));
}

Launch Controller::launch(const std::string& slot, double now) {
  TrialRecord trial = board_[options_.request ? options_.request->trial : board_.take()];
  Holdings holdings = trial.attempts == 0 ? Holdings() : holdings_of(catalog_, trial.id);
  Launch launch{.attempt = {trial.id, ++trial.attempts},
                .config = catalog_.config(trial.id),
                .max_epochs = std::max(spec_.max_epochs(), trial.goal)};
  if (!holdings.checkpoints.empty()) launch.resume = holdings.checkpoints.back();
  if (launch.epochs_done() < trial.epochs) {
    notices_.push_back(
        fmt::format("trial {} has no checkpoint of epoch {}, so it trains again from "
                    "epoch {}",
                    trial.id, trial.epochs, launch.epochs_done() + 1));
  }
  trial.epochs = launch.epochs_done();
  trial.state = TrialState::kRunning;
  launch.until = grant(trial);
  board_.update(trial);
  catalog_.begin_attempt({launch.attempt, slot, trial.epochs, now});
  open_[launch.attempt] = {{Verdict::Action::kContinue, launch.until},
                           trial.epochs,
                           std::move(holdings),
                           slot,
                           trial.epochs};
  return launch;
}

Verdict Controller::on_report(const Report& report, double now) {
  const TrialId id = report.id.attempt.trial;
  const auto found = open_.find(report.id.attempt);
  if (found == open_.end()) {
    if (id >= 0 && id < std::ssize(board_.trials())) keeper_.mark_folder_stale(id);
    return {};
  }
  OpenAttempt& attempt = found->second;
  if (report.attached) attach(attempt, report);
  if (report.id.epoch <= attempt.epoch) return attempt.verdict;
  if (report.id.epoch != attempt.epoch + 1 || report.id.epoch > attempt.verdict.until) return {};

  ++attempt.epoch;
  ++progress_.epochs;
  catalog_.add_report({report.id, now, report.metrics});
  if (attempt.epoch == attempt.from_epoch + 1) {
    common_fault_.on_progress(id);
    carry_out(slots_.on_progress(attempt.slot, id));
    mention_if_jumped(attempt, report);
  }
  for (const std::string& warning : report.warnings) on_warning(id, warning);
  if (!report.unsaved.empty()) unsaved_ = report.unsaved;
  if (!report.files.empty())
    keeper_.add({report.id, report.metrics, report.files}, attempt.holdings);
  if (const auto loss = ranker_.loss(report.metrics)) halt_if_on_target(*loss);

  TrialRecord trial = advance(board_[id], report);
  if (trial.state == TrialState::kRunning && trial.epochs == attempt.verdict.until) {
    attempt.verdict.until = is_halted() ? trial.epochs : grant(trial);
    if (attempt.verdict.until == trial.epochs) trial = requeued(trial);
  }
  if (trial.state != TrialState::kRunning) {
    const bool paused = trial.state == TrialState::kPaused;
    attempt.verdict = {paused ? Verdict::Action::kPause : Verdict::Action::kStop};
  }
  board_.update(trial);
  return attempt.verdict;
}

void Controller::attach(OpenAttempt& attempt, const Report& report) {
  const TrialId id = report.id.attempt.trial;
  const auto epoch = catalog_.report(id, report.id.epoch);
  attempt.holdings = holdings_of(catalog_, id);  // A stopped trial may have been pruned meanwhile.
  const auto& held = attempt.holdings.checkpoints;
  const bool is_latest = held.empty() || held.back().id.epoch < report.id.epoch;
  if (!epoch || epoch->id != report.id || !is_latest ||
      board_[id].attempts != report.id.attempt.number)
    return;
  keeper_.add({report.id, epoch->metrics, report.files}, attempt.holdings);
}

void Controller::on_warning(TrialId trial, const std::string& text) {
  mention_once(text, fmt::format("trial {}: {}", trial, text));
}

TrialRecord Controller::advance(TrialRecord trial, const Report& report) {
  trial.epochs = report.id.epoch;
  if (trial.epochs == trial.goal && trial.requested) {
    if (trial.epochs < spec_.max_epochs()) return stopped(trial, StopReason::kRequested);
    trial.state = TrialState::kCompleted;
  } else if (trial.epochs == trial.goal) {
    trial = board_.judge(trial, ranker_.loss(report.metrics).value_or(std::nan("")));
  }
  const bool undecided = trial.state == TrialState::kRunning || trial.state == TrialState::kPaused;
  if (undecided && report.last) {
    trial.state = TrialState::kCompleted;
  } else if (undecided && trial.epochs >= patience_ends(trial) &&
             trial.epochs == open_.at(report.id.attempt).verdict.until) {
    return stopped(trial, StopReason::kPatience);
  }
  return trial;
}

void Controller::on_end(const AttemptEnd& end, double now) {
  const auto entry = open_.extract(end.attempt);
  if (entry.empty()) return;
  const TrialId id = end.attempt.trial;
  catalog_.end_attempt(end.attempt, now, end.cause, end.error, end.log_tail);
  if (spec_.script) keeper_.mark_folder_stale(id);
  if (end.cause == Cause::kStorage) halt(SweepState::kFailed, end.error);

  if (entry.mapped().verdict.action == Verdict::Action::kContinue) {
    board_.update(after_end(board_[id], entry.mapped(), end));
    keeper_.mark_folder_stale(id);
    if (board_[id].state == TrialState::kFailed) on_failure(entry.mapped(), end);
  } else if (end.cause == Cause::kError || end.cause == Cause::kCrash) {
    // Its epochs stand, but the user will want to know.
    TrialRecord trial = board_[id];
    trial.error = fmt::format("after epoch {}: {}", entry.mapped().epoch, end.error);
    board_.update(trial);
    notices_.push_back(fmt::format("trial {} had an error {}", id, trial.error));
  }
}

void Controller::on_failure(const OpenAttempt& attempt, const AttemptEnd& end) {
  const TrialId id = end.attempt.trial;
  const std::string error = board_[id].error;
  const std::string_view summary = std::string_view(error).substr(0, error.find('\n'));
  const bool is_news = topics_mentioned_.size() < kMostTopicsMentioned && summary != error &&
                       topics_mentioned_.emplace(summary).second;
  notices_.push_back(fmt::format("trial {} failed: {}", id, is_news ? error : summary));
  common_fault_.on_failure(id, end.config_unseen ? Json() : catalog_.config(id), error);
  // One that finished an epoch first has shown that the slot works.
  if (attempt.epoch == attempt.from_epoch) carry_out(slots_.on_failure(attempt.slot, id));
  if (const auto diagnosis = common_fault_.diagnose(board_.running())) {
    halt(SweepState::kFailed, *diagnosis);
  }
}

void Controller::carry_out(const SlotHealth::Ruling& ruling) {
  for (const TrialId id : ruling.rerun) {
    if (board_[id].state == TrialState::kFailed) board_.update(requeued(forgiven(board_[id])));
  }
  notices_.insert(notices_.end(), ruling.notices.begin(), ruling.notices.end());
}

TrialRecord Controller::after_end(TrialRecord trial, const OpenAttempt& attempt,
                                  const AttemptEnd& end) {
  switch (end.cause) {
    case Cause::kFinished:
      if (trial.epochs == 0) {
        return failed(trial,
                      "the trainer returned without reporting an epoch; call trial.report "
                      "once in each epoch.");
      }
      trial.state = TrialState::kCompleted;
      return trial;
    case Cause::kError:
      return failed(trial, end.error);
    case Cause::kCrash:
    case Cause::kTimeout:
    case Cause::kWorkerLost:
      if (trial.retries >= spec_.limits.retries) return failed(trial, end.error);
      notices_.push_back(fmt::format("trial {}: {}; retry {} of {}", trial.id, end.error,
                                     ++trial.retries, spec_.limits.retries));
      break;
    case Cause::kDamagedCheckpoint:
      if (const auto& held = attempt.holdings.checkpoints; !held.empty())
        keeper_.lose(held.back().id);
      notices_.push_back(fmt::format("trial {}: {}; that checkpoint is damaged and was not loaded",
                                     trial.id, end.error));
      break;
    case Cause::kPreempted:
      return after_preemption(trial);
    case Cause::kInterrupted:
    case Cause::kStorage:
      break;
  }
  return requeued(trial);
}

TrialRecord Controller::after_preemption(const TrialRecord& trial) {
  const auto fruitless =
      std::ranges::count_if(catalog_.attempts(trial.id), [&](const AttemptRecord& attempt) {
        return attempt.cause == Cause::kPreempted && attempt.from_epoch == trial.epochs &&
               attempt.started >= progress_.started;
      });
  if (fruitless < kPreemptionsToMention) return requeued(trial);
  const std::string story = fmt::format(
      "lost its worker {} times in epoch {}; if an epoch takes longer than a job's time limit, "
      "raise that limit or shorten the epochs",
      fruitless, trial.epochs + 1);
  if (fruitless > kPreemptionsToMention + spec_.limits.retries) return failed(trial, "it " + story);
  notices_.push_back(fmt::format("trial {} has {}", trial.id, story));
  return requeued(trial);
}

void Controller::mention_once(const std::string& topic, const std::string& notice) {
  if (topics_mentioned_.size() < kMostTopicsMentioned && topics_mentioned_.insert(topic).second) {
    notices_.push_back(notice);
  }
}

void Controller::mention_if_jumped(const OpenAttempt& attempt, const Report& report) {
  if (attempt.from_epoch == 0 || spec_.command.empty() ||
      (spec_.script && !spec_.script->can_pause()))
    return;
  const Metrics& paused = attempt.holdings.checkpoints.back().metrics;
  if (!Ranker::displaces(ranker_.loss(paused), ranker_.loss(report.metrics))) return;
  const TrialId id = report.id.attempt.trial;
  std::vector<double> losses;
  for (int epoch = 1; epoch <= report.id.epoch; ++epoch) {
    const auto earlier = catalog_.report(id, epoch);
    losses.push_back(ranker_.loss(earlier ? earlier->metrics : Metrics()).value_or(std::nan("")));
  }
  if (!is_resume_jump(losses)) return;
  mention_once(
      "jump",
      fmt::format(
          "trial {}'s {} jumped from {:.4g} to {:.4g} when it went on from its checkpoint of epoch "
          "{}. To see whether the script resumes exactly, run: rung check FILE --pause",
          id, ranker_.metric(), ranker_.value(losses[losses.size() - 2]),
          ranker_.value(losses.back()), attempt.from_epoch));
}

void Controller::halt(SweepState state, const std::string& note) {
  if (is_halted()) return;
  progress_.state = state;
  progress_.note = note;
}

void Controller::halt_if_on_target(double loss) {
  if (spec_.target && !options_.request && ranker_.reaches(loss, *spec_.target)) {
    halt(SweepState::kFinished,
         fmt::format("{} reached the target of {}", spec_.objective().metric, *spec_.target));
  }
}

void Controller::conclude(double now) {
  while (!open_.empty()) on_end({open_.begin()->first, Cause::kInterrupted}, now);
  if (options_.request) {
    const bool crashed = earlier_.state == SweepState::kRunning;
    halt(crashed ? SweepState::kInterrupted : earlier_.state, earlier_.note);
  } else if (board_.available(1) > 0 && spec_.limits.total_epochs) {
    halt(SweepState::kLimited,
         fmt::format("limits.total_epochs ({}) was reached", *spec_.limits.total_epochs));
  }
  halt(SweepState::kFinished, "");
  for (const TrialRecord& trial : board_.trials()) {
    const bool idle = trial.state == TrialState::kPaused || trial.state == TrialState::kPending;
    if (idle && progress_.state == SweepState::kFinished) {
      board_.update(stopped(trial, StopReason::kSweepEnded));
    }
  }
}

void Controller::close() {
  catalog_.set_progress(progress_);
  catalog_.commit();
}

Committed Controller::commit(double now) {
  if (catalog_.has_changes()) {
    if (spec_.keep_trials && !options_.request) {
      for (const TrialId trial : keeper_.surplus(*spec_.keep_trials)) keeper_.prune(trial);
    }
    progress_.updated = now;
    SweepProgress stored = progress_;
    stored.state = SweepState::kRunning;  // Until `close`: that is how a crash is recognised.
    catalog_.set_progress(stored);
    catalog_.commit();
  }
  std::vector<TrialContents> folders = keeper_.take_changes();
  for (TrialContents& contents : folders) {
    // Until its attempt ends, a script may attach weights to any epoch after its last checkpoint.
    if (spec_.script && open_.contains(contents.settled.attempt)) {
      contents.settled.epoch = contents.kept.empty() ? 0 : contents.kept.back().epoch;
    }
  }
  return {std::move(folders), std::exchange(notices_, {})};
}

}  // namespace rung
