#include "scheduler/control/controller.h"

#include <algorithm>
#include <climits>

#include "base/dotted_names.h"
#include "base/errors.h"
#include "base/text.h"
#include "scheduler/control/disk_budget.h"
#include "scheduler/control/program_checks.h"
#include "scheduler/control/retry_rule.h"
#include "scheduler/control/steering.h"
#include "scheduler/control/transitions.h"
#include "storage/catalog/contenders.h"

namespace rung {
namespace {

// Puts the catalog as a new run should find it, and returns how the last one ended.
SweepProgress recover(CatalogWriter& catalog) {
  SweepProgress earlier = catalog.progress();
  if (earlier.state == SweepState::kRunning) {
    catalog.end_open_attempts(earlier.updated, "the scheduler stopped without warning");
  }
  for (const TrialRecord& trial : catalog.trials_in(TrialState::kRunning))
    catalog.update_trial(requeued(trial));
  return earlier;
}

Notice failure_notice(const TrialRecord& trial, std::string text) {
  Notice notice(std::move(text), Notice::Kind::kTrialFailed);
  notice.trial = trial.id;
  notice.error = trial.error.substr(0, trial.error.find('\n'));
  return notice;
}

}  // namespace

Controller::Controller(const SweepSpec& spec, CatalogWriter& catalog,
                       const ControllerOptions& options, double now)
    : spec_(spec),
      catalog_(catalog),
      ranker_(spec.criteria),
      earlier_(recover(catalog)),
      progress_{.epochs = earlier_.epochs,
                .started = now,
                .epochs_at_start = earlier_.epochs,
                .updated = now,
                .steps = earlier_.steps},
      board_(spec_, catalog, options.offload),
      keeper_(catalog, board_),
      common_fault_(std::in_place, spec_.space, spec_.search.goes_in_order()) {
  if (earlier_.state == SweepState::kRunning) {
    for (const TrialRecord& trial : board_.trials()) keeper_.mark_folder_stale(trial.id);
  }
  for (const SweepCommand& command : options.commands) apply(command);
  find_leader();
  catalog_.begin_run(now);
  catalog_.set_progress(progress_);
}

void Controller::apply(const SweepCommand& command) {
  owes_answers_ = true;
  std::visit([this](const auto& each) { carry_out(each); }, command);
}

ChangeRecord Controller::apply(const SteeringRequest& request, double now) {
  owes_answers_ = true;
  const auto* stop = std::get_if<StopRun>(&request.command);
  if (stop != nullptr && stop->started == progress_.started) halt(SweepState::kInterrupted, "");
  const ChangeRecord change = steer(spec_, catalog_, board_, request, now);
  if (change.text.empty()) return change;
  was_steered_ = true;
  notices_.add("as asked, " + change.text);
  for (auto& [id, attempt] : open_) {
    const bool trains = attempt.verdict.action == Verdict::Action::kContinue && !attempt.is_stopped;
    if (!trains || board_[id.trial].state == TrialState::kRunning) continue;
    attempt.is_stopped = true;
    attempts_to_end_.push_back(id);
  }
  if (std::holds_alternative<ChangeSettings>(request.command))
    common_fault_.emplace(spec_.space, spec_.search.goes_in_order());
  find_leader();
  return change;
}

void Controller::carry_out(ContinueSearch /*command*/) {
  searches_ = true;
  for (const TrialRecord& trial : board_.trials()) {
    if (trial.reason == StopReason::kSweepEnded) board_.update(requeued(trial));
  }
}

void Controller::carry_out(TrainFurther command) {
  const auto [id, epochs] = command;
  TrialRecord trial = catalog_.trial(id);
  if (trial.excluded)
    throw InputError("trial {0} is excluded; first take it back with: rung exclude DIR {0} --undo",
                     id);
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
  board_.update(retried(trial));
  requested_.insert(id);
}

std::int64_t Controller::epochs_left() const {
  if (!spec_.limits.total_epochs || !searches_) return INT_MAX;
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
  if (is_halted() || first_trials_fault_) return 0;
  if (searches_) return board_.available(std::min(most, epochs_left()));
  return std::min(
      most, std::ranges::count_if(requested_, [this](TrialId id) { return board_.is_due(id); }));
}

std::optional<CheckpointRecord> Controller::checkpoint_to_resume(TrialId id,
                                                                 const Holdings& holdings) {
  if (!holdings.checkpoints.empty()) return holdings.checkpoints.back();
  const Origin origin = board_.origin(id);
  if (!origin.parent) return std::nullopt;
  for (const CheckpointRecord& checkpoint : catalog_.checkpoints(*origin.parent)) {
    if (checkpoint.id.epoch == origin.epoch) return checkpoint;
  }
  board_.lineage().forget_parent(id);
  return std::nullopt;
}

Controller::Upcoming Controller::upcoming(const std::set<TrialId>& passed_over) {
  const auto requested = std::ranges::find_if(
      requested_, [&](TrialId id) { return board_.is_due(id) && !passed_over.contains(id); });
  const TrialId id = requested != requested_.end() ? *requested : board_.take(passed_over);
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
    notices_.add(fmt::format("trial {} has no checkpoint of {}, so it trains again from {} {}",
                             trial.id, spec_.cadence.place(trial.epochs), spec_.cadence.unit(),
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

  first_trials_fault_.reset();
  ++attempt.epoch;
  ++progress_.epochs;
  std::int64_t step = 0;
  if (spec_.cadence.in_steps()) {
    step = report.step > 0 ? report.step : spec_.cadence.due(attempt.epoch);
    progress_.steps += step - spec_.cadence.due(attempt.epoch - 1);
  }
  catalog_.add_report({report.id, now, report.metrics, step});
  if (attempt.epoch == attempt.from_epoch + 1) {
    common_fault_->on_progress(id);
    carry_out(slots_.on_progress(attempt.slot, id));
    const bool got_worse =
        attempt.resume && !board_.origin(id).parent &&
        Ranker::displaces(ranker_.loss(attempt.resume->metrics), ranker_.loss(report.metrics));
    if (const auto jump =
            got_worse ? jump_on_resume(spec_, catalog_, id, attempt.epoch) : std::nullopt)
      notices_.add_once("jump", *jump);
  }
  for (const std::string& warning : report.warnings) on_warning(id, warning);
  if (!report.unsaved.empty()) unsaved_ = report.unsaved;
  if (!report.files.empty()) keep({report.id, report.metrics, report.files}, attempt);
  if (spec_.patience) attempt.improvement.on_epoch(attempt.epoch, ranker_.score(report.metrics));
  if (const auto score = ranker_.valid_score(report.metrics);
      score && !spec_.criteria.waits_for_end() && !board_[id].excluded) {
    offer_as_leader({id, attempt.epoch, score->loss()});
  }

  TrialRecord trial = advance(board_[id], attempt, report);
  if (trial.state == TrialState::kRunning && trial.epochs == attempt.verdict.until) {
    attempt.verdict.until = is_halted() ? trial.epochs : grant(trial, attempt);
    if (attempt.verdict.until == trial.epochs) trial = requeued(trial);
  }
  const bool is_still_reporting = attempt.is_stopped && trial.epochs < attempt.verdict.until;
  if (trial.state != TrialState::kRunning && !is_still_reporting) {
    const bool paused = trial.state == TrialState::kPaused;
    attempt.verdict = {paused ? Verdict::Action::kPause : Verdict::Action::kStop};
  }
  board_.update(trial);
  on_maybe_finished(trial);
  return attempt.verdict;
}

void Controller::keep(const CheckpointRecord& checkpoint, OpenAttempt& attempt) {
  if (!std::exchange(has_saved_, true) && searches_) {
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

AskedValue Controller::on_ask(AttemptId attempt, const std::string& name,
                              const Json& distribution) {
  owes_answers_ = true;
  if (!open_.contains(attempt)) return {.refusal = "a later attempt has taken over."};
  const bool lacks_baseline = attempt.trial == 0 && catalog_.has_baseline() &&
                              find_dotted(catalog_.config(0), name) == nullptr;
  AskedValue answer;
  try {
    if (lacks_baseline)
      throw InputError("the baseline lacks {}; give a value for all that varies.", excerpt(name));
    answer.value = board_.asks().answer(attempt.trial, name, distribution);
  } catch (const InputError& error) {
    if (lacks_baseline || spec_.search.goes_in_order()) halt(SweepState::kFailed, error.what());
    return {.refusal = error.what()};
  }
  if (spec_.is_single_by_default && catalog_.settings().trials == 1 && !spec_.criteria.breeds &&
      board_.asks().has_asked(attempt.trial) && catalog_.changes().empty()) {
    SweepSettings settings = catalog_.settings();
    settings.trials = SweepSpec::kDefaultTrials;
    catalog_.set_settings(settings);
  }
  return answer;
}

void Controller::on_warning(TrialId trial, const std::string& text) {
  notices_.add_once(text, fmt::format("trial {}: {}", trial, text));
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
  if (attempt.is_stopped) return trial;
  if (trial.epochs == trial.goal && trial.requested) {
    return trial.epochs < spec_.max_epochs() ? stopped(trial, StopReason::kRequested)
                                             : completed(trial);
  }
  if (trial.epochs == trial.goal) {
    const bool saves_nothing =
        !spec_.program.attaches_late() && attempt.holdings.checkpoints.empty();
    trial = board_.judge(trial, ranker_.score(report.metrics),
                         {.is_ahead = report.ahead, .saves_nothing = saves_nothing});
  }
  const bool undecided = trial.state == TrialState::kRunning || trial.state == TrialState::kPaused;
  if (report.last) return completed(trial);
  if (undecided && !report.ahead && trial.epochs >= patience_ends(trial, attempt) &&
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
  if (spec_.program.attaches_late()) keeper_.mark_folder_stale(id);
  if (board_.asks().has_asked(id)) {
    for (const TrialId repeat : catalog_.repeats_of(board_.origin(id).configuration))
      keeper_.mark_folder_stale(repeat);
  }
  if (end.cause == Cause::kStorage) halt(SweepState::kFailed, end.error);

  const OpenAttempt& attempt = entry.mapped();
  if (attempt.is_stopped) {
    keeper_.mark_folder_stale(id);
  } else if (attempt.verdict.action == Verdict::Action::kContinue) {
    if (end.cause == Cause::kDamagedCheckpoint && attempt.resume) keeper_.lose(attempt.resume->id);
    const RetryRule rule{spec_.limits, catalog_, notices_, progress_.started};
    board_.update(rule.after(board_[id], end));
    keeper_.mark_folder_stale(id);
    if (board_[id].state == TrialState::kFailed) on_failure(attempt, end);
    on_maybe_finished(board_[id]);
  } else if (end.cause == Cause::kError || end.cause == Cause::kCrash ||
             end.cause == Cause::kOutOfMemory) {
    // Its epochs stand, but the user will want to know.
    TrialRecord trial = board_[id];
    trial.error = fmt::format("after {}: {}", spec_.cadence.place(attempt.epoch), end.error);
    board_.update(trial);
    notices_.add(failure_notice(trial, fmt::format("trial {} had an error {}", id, trial.error)));
  }
  if (board_[id].state != TrialState::kPaused && !board_.is_due(id)) {
    Notice ended("", Notice::Kind::kTrialEnded);
    ended.trial = id;
    notices_.add(ended);
  }
  if (end.cause == Cause::kFinished) halt_for(nothing_to_breed_from(spec_, catalog_, board_[id]));
  using enum AttemptEnd::StopsSweep;
  if (end.stops_sweep == kAlways) halt(SweepState::kFailed, end.error);
  if (end.stops_sweep == kIfFirst && progress_.epochs == 0 && !first_trials_fault_)
    first_trials_fault_ = end.error;
  if (open_.empty()) halt_for(first_trials_fault_);
}

void Controller::on_failure(const OpenAttempt& attempt, const AttemptEnd& end) {
  const TrialId id = end.attempt.trial;
  const std::string error = board_[id].error;
  const std::string summary = error.substr(0, error.find('\n'));
  const bool is_news = summary != error && notices_.is_new(summary);
  notices_.add(failure_notice(board_[id],
                              fmt::format("trial {} failed: {}", id, is_news ? error : summary)));
  if (board_.asks().has_asked(id)) common_fault_->expect_hidden_values();
  common_fault_->on_failure(id, end.config_unseen ? Json() : catalog_.config(id), error);
  // One that finished an epoch first has shown that the slot works.
  if (attempt.epoch == attempt.from_epoch && end.cause != Cause::kOutOfMemory) {
    carry_out(slots_.on_failure(attempt.slot, id));
  }
  halt_for(common_fault_->diagnose(board_.running()));
}

void Controller::carry_out(const SlotHealth::Ruling& ruling) {
  for (const TrialId id : ruling.rerun) {
    if (board_[id].state == TrialState::kFailed && !board_[id].excluded)
      board_.update(retried(board_[id]));
  }
  for (const std::string& notice : ruling.notices) notices_.add(notice);
}

void Controller::halt(SweepState state, const std::string& note) {
  if (is_halted()) return;
  progress_.state = state;
  progress_.note = note;
}

void Controller::halt_for(const std::optional<std::string>& fault) {
  if (fault) halt(SweepState::kFailed, *fault);
}

void Controller::on_maybe_finished(const TrialRecord& trial) {
  if (!trial.ran_to_end()) return;
  for (const Constraint& constraint : spec_.criteria.constraints) {
    const auto last = catalog_.report(trial.id, trial.epochs);
    if (!last || last->metrics.contains(constraint.metric)) continue;
    notices_.add_once(
        constraint.text(),
        fmt::format("trial {} did not report {}, so it does not meet the constraint `{}`", trial.id,
                    constraint.metric, constraint.text()));
  }
  if (!spec_.criteria.waits_for_end()) return;
  halt_for(identical_repeats(spec_, catalog_, trial.id));
  const auto contender = contender_of(catalog_, trial.id);
  if (!contender || contender->maturity != Contender::kMature) return;
  offer_as_leader({contender->best().trial, contender->best().epoch, contender->loss});
}

void Controller::find_leader() {
  leader_.reset();
  visit_contenders(catalog_, spec_.objective(), [this](const Contender& first) {
    if (first.maturity == Contender::kMature) {
      offer_as_leader({first.best().trial, first.best().epoch, first.loss});
    }
    return false;
  });
}

void Controller::offer_as_leader(const BestEpoch& result) {
  if (leader_ && !Ranker::displaces(result.loss, leader_->loss)) return;
  leader_ = result;
  if (spec_.target && searches_ && ranker_.reaches(result.loss, *spec_.target)) {
    halt(SweepState::kFinished,
         fmt::format("{} reached the target of {}", spec_.objective().metric, *spec_.target));
  }
}

void Controller::conclude(double now) {
  while (!open_.empty()) on_end({open_.begin()->first, Cause::kInterrupted}, now);
  if (!searches_) {
    const bool crashed = earlier_.state == SweepState::kRunning;
    const bool was_given_more = board_.available(1) > 0 && was_steered_;
    halt(crashed || was_given_more ? SweepState::kInterrupted : earlier_.state, earlier_.note);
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
  for (const TrialId parent : board_.lineage().take_released_parents()) {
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
    // Weights that a command has just regained would be the first to go.
    if (searches_) enforce_keep_trials(spec_, keeper_);
    enforce_max_size(spec_, keeper_, notices_);
    progress_.updated = now;
    SweepProgress stored = progress_;
    stored.state = SweepState::kRunning;  // Until `close`: that is how a crash is recognised.
    catalog_.set_progress(stored);
    catalog_.commit();
  }
  std::vector<TrialContents> folders = keeper_.take_changes();
  for (TrialContents& contents : folders) {
    const auto open = open_.find(contents.settled.attempt);
    if (open == open_.end()) {
      if (board_.asks().has_asked(contents.trial()))
        contents.config = config_file_text(catalog_.config(contents.trial()));
      continue;
    }
    if (open->second.is_stopped) contents.settled.epoch = open->second.epoch;
    // Until its attempt ends, a script may attach weights to any epoch after its last checkpoint.
    if (spec_.program.attaches_late())
      contents.settled.epoch = contents.kept.empty() ? 0 : contents.kept.back().epoch;
  }
  return {std::move(folders), notices_.take(), std::exchange(bytes_to_come_, {})};
}

}  // namespace rung
