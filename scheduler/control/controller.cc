#include "scheduler/control/controller.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "scheduler/control/disk_forecast.h"
#include "scheduler/control/resume_jump.h"
#include "storage/catalog/contenders.h"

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
      ranker_(spec.criteria),
      earlier_(recover(catalog, options)),
      progress_{.epochs = earlier_.epochs,
                .started = now,
                .epochs_at_start = earlier_.epochs,
                .updated = now,
                .steps = earlier_.steps},
      board_(spec, catalog, options.offload),
      keeper_(catalog, board_),
      common_fault_(spec.space, spec.search.goes_in_order()) {
  if (earlier_.state == SweepState::kRunning) {
    for (const TrialRecord& trial : board_.trials()) keeper_.mark_folder_stale(trial.id);
  }
  if (options_.request) accept_request();
  visit_contenders(catalog_, spec_.objective(), [this](const Contender& first) {
    if (first.maturity == Contender::kMature) {
      offer_as_leader({first.best().trial, first.best().epoch, first.loss});
    }
    return false;
  });
  catalog_.begin_run(now);
  catalog_.set_progress(progress_);
}

void Controller::accept_request() {
  const auto [id, epochs] = *options_.request;
  TrialRecord trial = catalog_.trial(id);
  const auto checkpoints = catalog_.checkpoints(id);
  const int saved = checkpoints.empty() ? 0 : checkpoints.back().id.epoch;
  if (saved == 0 && board_.origin(id).parent) {
    throw InputError(
        "trial {} has no checkpoint left, and cannot be trained again from the start, since it "
        "began with trial {}'s weights.",
        id, *board_.origin(id).parent);
  }
  // Asking for the epoch that it has reached regains weights that were pruned or lost.
  if (epochs < trial.epochs || epochs == saved) {
    throw InputError("trial {0} has already reached {1}; --{2}s names a later {2} to train on to.",
                     id, spec_.cadence.place(trial.epochs), spec_.cadence.unit());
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

Improvement Controller::improvement_of(const TrialRecord& trial) const {
  Improvement improvement(std::min(trial.epochs, board_.origin(trial.id).epoch));
  for (int epoch = improvement.epoch() + 1; spec_.patience && epoch <= trial.epochs; ++epoch) {
    if (const auto report = catalog_.report(trial.id, epoch)) {
      improvement.on_epoch(epoch, ranker_.score(report->metrics));
    }
  }
  return improvement;
}

int Controller::patience_ends(const TrialRecord& trial, const OpenAttempt& attempt) const {
  if (!spec_.patience || trial.requested) return INT_MAX;
  return attempt.improvement.epoch() + *spec_.patience;
}

// The first epoch at which anything could end the trial. Up to it, no trainer waits for us.
int Controller::grant(const TrialRecord& trial, const OpenAttempt& attempt) const {
  const std::int64_t affordable = trial.epochs + epochs_left();
  const int wanted =
      std::min(trial.goal, std::max(patience_ends(trial, attempt), trial.epochs + 1));
  return static_cast<int>(std::min<std::int64_t>(affordable, wanted));
}

std::int64_t Controller::launchable(std::int64_t most) const {
  if (is_halted() || doubt_) return 0;
  if (options_.request) return board_.is_due(options_.request->trial) ? 1 : 0;
  return board_.available(std::min(most, epochs_left()));
}

std::optional<CheckpointRecord> Controller::checkpoint_to_resume(TrialId id,
                                                                 const Holdings& holdings) {
  if (!holdings.checkpoints.empty()) return holdings.checkpoints.back();
  const Origin origin = board_.origin(id);
  if (!origin.parent) return std::nullopt;
  for (const CheckpointRecord& checkpoint : catalog_.checkpoints(*origin.parent)) {
    if (checkpoint.id.epoch == origin.epoch) return checkpoint;
  }
  board_.orphan(id);
  return std::nullopt;
}

Controller::Upcoming Controller::upcoming(const std::set<TrialId>& passed_over) {
  const TrialId id = options_.request ? options_.request->trial : board_.take(passed_over);
  return {id, board_[id].attempts == 0 ? board_.origin(id).parent.value_or(id) : id,
          catalog_.config(id)};
}

Launch Controller::launch(const Upcoming& next, const AttemptPlace& place, double now) {
  owes_answers_ = true;
  TrialRecord trial = board_[next.trial];
  Holdings holdings = trial.attempts == 0 ? Holdings() : holdings_of(catalog_, trial.id);
  Launch launch{.attempt = {trial.id, ++trial.attempts},
                .config = next.config,
                .resume = checkpoint_to_resume(trial.id, holdings),
                .max_epochs = std::max(spec_.max_epochs(), trial.goal)};
  launch.origin = board_.origin(trial.id);
  if (launch.origin.parent) launch.parent_config = catalog_.config(*launch.origin.parent);
  if (spec_.checkpoint_every > 1) launch.held = holdings.checkpoints;
  if (launch.epochs_done() < trial.epochs) {
    notices_.push_back(
        fmt::format("trial {} has no checkpoint of {}, so it trains again from {} {}", trial.id,
                    spec_.cadence.place(trial.epochs), spec_.cadence.unit(),
                    spec_.cadence.due(launch.epochs_done()) + 1));
  }
  trial.epochs = launch.epochs_done();
  trial.state = TrialState::kRunning;
  OpenAttempt attempt{.epoch = trial.epochs,
                      .holdings = std::move(holdings),
                      .slot = place.suspect.empty() ? place.slot : place.suspect,
                      .from_epoch = trial.epochs,
                      .resume = launch.resume,
                      .improvement = improvement_of(trial)};
  launch.until = grant(trial, attempt);
  attempt.verdict = {Verdict::Action::kContinue, launch.until};
  board_.update(trial);
  catalog_.begin_attempt({.id = launch.attempt,
                          .slot = place.slot,
                          .from_epoch = trial.epochs,
                          .started = now,
                          .code = place.code,
                          .gpus = place.gpus});
  open_[launch.attempt] = std::move(attempt);
  return launch;
}

Verdict Controller::on_report(const Report& report, double now) {
  owes_answers_ = true;
  const TrialId id = report.id.attempt.trial;
  const auto found = open_.find(report.id.attempt);
  if (found == open_.end()) {
    if (id >= 0 && id < std::ssize(board_.trials())) keeper_.mark_folder_stale(id);
    return {};
  }
  OpenAttempt& attempt = found->second;
  if (report.attached) attach(attempt, report);
  if (report.disowns) attempt.holdings = keeper_.drop_those_of(report.id.attempt);
  if (report.id.epoch <= attempt.epoch) return attempt.verdict;
  if (report.id.epoch != attempt.epoch + 1 || report.id.epoch > attempt.verdict.until) return {};

  doubt_.reset();
  ++attempt.epoch;
  ++progress_.epochs;
  std::int64_t step = 0;
  if (spec_.cadence.in_steps()) {
    step = report.step > 0 ? report.step : spec_.cadence.due(attempt.epoch);
    progress_.steps += step - spec_.cadence.due(attempt.epoch - 1);
  }
  catalog_.add_report({report.id, now, report.metrics, step});
  if (attempt.epoch == attempt.from_epoch + 1) {
    common_fault_.on_progress(id);
    carry_out(slots_.on_progress(attempt.slot, id));
    mention_if_jumped(attempt, report);
  }
  for (const std::string& warning : report.warnings) on_warning(id, warning);
  if (!report.unsaved.empty()) unsaved_ = report.unsaved;
  if (!report.files.empty()) keep({report.id, report.metrics, report.files}, attempt);
  if (spec_.patience) attempt.improvement.on_epoch(attempt.epoch, ranker_.score(report.metrics));
  if (const auto score = ranker_.valid_score(report.metrics);
      score && !spec_.criteria.waits_for_end()) {
    offer_as_leader({id, attempt.epoch, score->loss()});
  }

  TrialRecord trial = advance(board_[id], attempt, report);
  if (trial.state == TrialState::kRunning && trial.epochs == attempt.verdict.until) {
    attempt.verdict.until = is_halted() ? trial.epochs : grant(trial, attempt);
    if (attempt.verdict.until == trial.epochs) trial = requeued(trial);
  }
  if (trial.state != TrialState::kRunning) {
    const bool paused = trial.state == TrialState::kPaused;
    attempt.verdict = {paused ? Verdict::Action::kPause : Verdict::Action::kStop};
  }
  board_.update(trial);
  on_maybe_finished(trial);
  return attempt.verdict;
}

void Controller::keep(const CheckpointRecord& checkpoint, OpenAttempt& attempt) {
  if (!std::exchange(has_saved_, true) && !options_.request) {
    bytes_to_come_ = checkpoint_bytes_to_come(spec_, catalog_, checkpoint.bytes(), keeper_.bytes());
  }
  keeper_.add(checkpoint, attempt.holdings);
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
  keep({report.id, epoch->metrics, report.files}, attempt);
}

void Controller::on_warning(TrialId trial, const std::string& text) {
  mention_once(text, fmt::format("trial {}: {}", trial, text));
}

void Controller::on_note(AttemptId attempt, const Json& notes) {
  if (!open_.contains(attempt) || !notes.is_object()) return;
  Json merged = catalog_.notes(attempt.trial);
  merged.update(notes);
  if (to_text(merged).size() <= kMostNoteBytes) return catalog_.set_notes(attempt.trial, merged);
  on_warning(attempt.trial, kNotesRefused);
}

TrialRecord Controller::advance(TrialRecord trial, const OpenAttempt& attempt,
                                const Report& report) {
  trial.epochs = report.id.epoch;
  if (trial.epochs == trial.goal && trial.requested) {
    if (trial.epochs < spec_.max_epochs()) return stopped(trial, StopReason::kRequested);
    trial.state = TrialState::kCompleted;
  } else if (trial.epochs == trial.goal) {
    // A script's checkpoint may come after its report.
    const bool saves_nothing = !spec_.script && attempt.holdings.checkpoints.empty();
    trial = board_.judge(trial, ranker_.score(report.metrics),
                         {.is_ahead = report.ahead, .saves_nothing = saves_nothing});
  }
  const bool undecided = trial.state == TrialState::kRunning || trial.state == TrialState::kPaused;
  if (report.last) {
    trial.state = TrialState::kCompleted;
    trial.reason = StopReason::kNone;
  } else if (undecided && !report.ahead && trial.epochs >= patience_ends(trial, attempt) &&
             trial.epochs == attempt.verdict.until) {
    return stopped(trial, StopReason::kPatience);
  }
  return trial;
}

void Controller::on_end(const AttemptEnd& end, double now) {
  const auto entry = open_.extract(end.attempt);
  if (entry.empty()) return;
  const TrialId id = end.attempt.trial;
  catalog_.end_attempt(end.attempt, now, end.cause, end.error, end.log_tail, end.peaks);
  if (spec_.script) keeper_.mark_folder_stale(id);
  if (end.cause == Cause::kStorage) halt(SweepState::kFailed, end.error);

  if (entry.mapped().verdict.action == Verdict::Action::kContinue) {
    board_.update(after_end(board_[id], entry.mapped(), end));
    keeper_.mark_folder_stale(id);
    if (board_[id].state == TrialState::kFailed) on_failure(entry.mapped(), end);
    on_maybe_finished(board_[id]);
  } else if (end.cause == Cause::kError || end.cause == Cause::kCrash ||
             end.cause == Cause::kOutOfMemory) {
    // Its epochs stand, but the user will want to know.
    TrialRecord trial = board_[id];
    trial.error = fmt::format("after {}: {}", spec_.cadence.place(entry.mapped().epoch), end.error);
    board_.update(trial);
    notices_.push_back(fmt::format("trial {} had an error {}", id, trial.error));
  }
  if (spec_.criteria.breeds && end.cause == Cause::kFinished) require_checkpoint_to_breed(id);
  using enum AttemptEnd::StopsSweep;
  if (end.stops_sweep == kAlways) halt(SweepState::kFailed, end.error);
  if (end.stops_sweep == kIfFirst && progress_.epochs == 0 && !doubt_) doubt_ = end.error;
  if (doubt_ && open_.empty()) halt(SweepState::kFailed, *doubt_);
}

void Controller::require_checkpoint_to_breed(TrialId id) {
  const TrialRecord& trial = board_[id];
  if (trial.state != TrialState::kPaused || trial.epochs < trial.goal) return;
  if (!catalog_.checkpoints(id).empty()) return;
  halt(SweepState::kFailed,
       fmt::format("trial {} saved no checkpoint by epoch {}, and pbt starts new trials from "
                   "checkpoints. Have it save one, as trial.epochs(model=...) does.",
                   id, trial.epochs));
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
  if (attempt.epoch == attempt.from_epoch && end.cause != Cause::kOutOfMemory) {
    carry_out(slots_.on_failure(attempt.slot, id));
  }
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
      if (!spec_.limits.retry_errors) return failed(trial, end.error);
      [[fallthrough]];
    case Cause::kCrash:
    case Cause::kTimeout:
    case Cause::kWorkerLost:
      if (trial.retries >= spec_.limits.retries) return failed(trial, end.error);
      notices_.push_back(fmt::format("trial {}: {}; retry {} of {}", trial.id, end.error,
                                     ++trial.retries, spec_.limits.retries));
      break;
    case Cause::kDamagedCheckpoint:
      if (attempt.resume) keeper_.lose(attempt.resume->id);
      notices_.push_back(fmt::format("trial {}: {}; that checkpoint is damaged and was not loaded",
                                     trial.id, end.error));
      break;
    case Cause::kPreempted:
      return after_preemption(trial);
    case Cause::kOutOfMemory:
      if (!end.was_crowded) return failed(trial, end.error);
      notices_.push_back(fmt::format(
          "trial {} ran out of memory beside others, and runs again with more room", trial.id));
      break;
    case Cause::kGpuFault:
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
  if (!attempt.resume || board_.origin(report.id.attempt.trial).parent || spec_.command.empty() ||
      (spec_.script && !spec_.script->can_pause()))
    return;
  const Metrics& paused = attempt.resume->metrics;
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

void Controller::on_maybe_finished(const TrialRecord& trial) {
  if (!trial.ran_to_end()) return;
  for (const Constraint& constraint : spec_.criteria.constraints) {
    const auto last = catalog_.report(trial.id, trial.epochs);
    if (!last || last->metrics.contains(constraint.metric)) continue;
    mention_once(constraint.text(),
                 fmt::format("trial {} did not report {}, so it does not meet the constraint `{}`",
                             trial.id, constraint.metric, constraint.text()));
  }
  if (!spec_.criteria.waits_for_end()) return;
  const auto contender = contender_of(catalog_, trial.id);
  if (contender && spec_.script && spec_.repeat_seed) require_chance(trial, *contender);
  if (!contender || contender->maturity != Contender::kMature) return;
  offer_as_leader({contender->best().trial, contender->best().epoch, contender->loss});
}

// A rerun is to show how much is chance, which it cannot if the script fixes its own seed.
void Controller::require_chance(const TrialRecord& trial, const Contender& repeats) {
  const ScriptSpec& script = *spec_.script;
  if (script.mentions("trial.seed") || script.mentions("trial.repeat")) return;
  const auto curve_of = [this](TrialId id) {
    std::vector<std::optional<double>> losses;
    catalog_.visit_reports(
        id, [&](const ReportRecord& each) { losses.push_back(ranker_.loss(each.metrics)); });
    return losses;
  };
  const auto is_the_same = [&](const BestEpoch& other) {
    return other.trial != trial.id && curve_of(other.trial) == curve_of(trial.id);
  };
  if (repeats.results.size() != 2 || std::ranges::none_of(repeats.results, is_the_same)) return;
  Json words = script.run;
  words.insert(words.end(), {"--seed", "$trial.seed"});
  halt(SweepState::kFailed,
       fmt::format("two repeats gave the very same {}, so the script seems to fix its own seed.\n"
                   "Pass it each repeat's, by whatever option it has for that, as in:\n  --set {}",
                   ranker_.metric(), shell_quoted("script.run=" + to_text(words))));
}

void Controller::offer_as_leader(const BestEpoch& result) {
  if (leader_ && !Ranker::displaces(result.loss, leader_->loss)) return;
  leader_ = result;
  if (spec_.target && !options_.request && ranker_.reaches(result.loss, *spec_.target)) {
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
    halt(SweepState::kLimited, fmt::format("{} ({}) was reached", spec_.budget_key(),
                                           spec_.cadence.length(*spec_.limits.total_epochs)));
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

void Controller::release_parents_checkpoints() {
  for (const TrialId parent : board_.take_released_parents()) {
    Holdings held = holdings_of(catalog_, parent);
    keeper_.review(parent, held);
    for (auto& [id, attempt] : open_) {
      if (id.trial == parent) attempt.holdings = held;
    }
  }
}

Committed Controller::commit(double now) {
  owes_answers_ = false;
  if (catalog_.has_changes()) {
    release_parents_checkpoints();
    if (spec_.keep_trials && !options_.request) {
      for (const TrialId trial : keeper_.surplus(*spec_.keep_trials)) keeper_.prune(trial);
    }
    if (const auto most = spec_.max_checkpoint_bytes; most && !keeper_.shrink_to(*most)) {
      mention_once(
          "max_size",
          fmt::format("the checkpoints of the best trial and of those still training take {}, "
                      "which is over checkpoints.max_size ({}); they are kept all the same",
                      format_bytes(keeper_.bytes()), format_bytes(*most)));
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
  return {std::move(folders), std::exchange(notices_, {}), std::exchange(bytes_to_come_, {})};
}

}  // namespace rung
