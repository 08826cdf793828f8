#include "scheduler/control/trial_board.h"

#include <algorithm>
#include <cmath>

namespace rung {
namespace {

void set_membership(std::set<TrialId>& set, TrialId id, bool member) {
  if (member) {
    set.insert(id);
  } else {
    set.erase(id);
  }
}

}  // namespace

TrialBoard::TrialBoard(const SweepSpec& spec, CatalogWriter& catalog)
    : catalog_(catalog),
      plan_(*spec.policy),
      policy_(plan_.start()),
      searcher_(make_searcher(spec.space, spec.search)),
      trials_(catalog.trials()) {
  if (searcher_->learns()) {
    for (const TrialRecord& trial : trials_)
      searcher_->on_start(trial.id, catalog.config(trial.id));
  }
  for (const RungResult& result : catalog.rung_results()) {
    policy_->on_result(result);
    searcher_->on_result(result.trial, result.epoch, result.loss);
  }
  for (const TrialRecord& trial : trials_) {
    place(trial);
    tell_searcher_of_end(trial);
  }
}

void TrialBoard::update(const TrialRecord& trial) {
  const bool moved = trial.state != trials_[trial.id].state;
  trials_[trial.id] = trial;
  catalog_.update_trial(trial);
  place(trial);
  if (moved) tell_searcher_of_end(trial);
}

void TrialBoard::place(const TrialRecord& trial) {
  const bool idle = trial.state == TrialState::kPending || trial.state == TrialState::kPaused;
  set_membership(due_, trial.id, idle && trial.epochs < trial.goal);
  set_membership(running_, trial.id, trial.state == TrialState::kRunning);
  const bool out = trial.state == TrialState::kFailed || trial.reason == StopReason::kRequested;
  const bool waiting = idle && trial.epochs >= trial.goal;
  using enum Policy::Standing;
  policy_->on_standing(trial.id, out ? kOut : waiting ? kWaiting : kNotWaiting);
}

void TrialBoard::tell_searcher_of_end(const TrialRecord& trial) {
  if (!searcher_->learns() || trial.requested) return;
  if (trial.state == TrialState::kFailed) searcher_->on_failure(trial.id);
  // A trial that ends between rungs has no rung result, but the searcher can still learn from it.
  const bool ended = trial.state == TrialState::kCompleted || trial.reason == StopReason::kPatience;
  if (ended && trial.epochs < trial.goal) {
    const auto best = catalog_.best_epoch(trial.id, catalog_.objective().metric);
    searcher_->on_result(trial.id, trial.goal, best ? best->loss : std::nan(""));
  }
}

bool TrialBoard::needs_checkpoint(TrialId id) const {
  return running_.contains(id) || is_due(id) || policy_->needs_checkpoint(id);
}

Policy::Vacancy TrialBoard::vacancy() const {
  return {.unstarted = catalog_.settings().trials - std::ssize(trials_),
          .others_train = !running_.empty() || !due_.empty()};
}

std::int64_t TrialBoard::available(std::int64_t most) const {
  const std::int64_t due = std::min(most, std::ssize(due_));
  return due + policy_->assignable(vacancy(), most - due);
}

TrialId TrialBoard::take() {
  if (!due_.empty()) return *due_.begin();
  if (const auto [kind, id] = policy_->assign(vacancy());
      kind == Policy::Assignment::Kind::kResume) {
    TrialRecord trial = trials_[id];
    trial.goal = plan_.milestone_after(trial.goal);
    update(trial);
    return id;
  }
  const TrialRecord trial{.id = std::ssize(trials_), .goal = plan_.milestone_after(0)};
  const Json config = searcher_->suggest(trial.id);
  searcher_->on_start(trial.id, config);
  catalog_.add_trial(trial, config);
  place(trials_.emplace_back(trial));
  return trial.id;
}

TrialRecord TrialBoard::judge(TrialRecord trial, double loss) {
  const RungResult result{trial.id, trial.epochs, loss};
  catalog_.add_rung_result(result);
  searcher_->on_result(result.trial, result.epoch, result.loss);
  switch (policy_->on_result(result)) {
    case Policy::Decision::kComplete:
      trial.state = TrialState::kCompleted;
      return trial;
    case Policy::Decision::kStop:
      trial.state = TrialState::kStopped;
      trial.reason = StopReason::kRanked;
      return trial;
    case Policy::Decision::kPause:
      trial.state = TrialState::kPaused;
      place(trial);
      // Unless it would only be taken up again at once.
      if (!due_.empty() || policy_->assign(vacancy()).trial != trial.id) return trial;
      trial.state = TrialState::kRunning;
      break;
    case Policy::Decision::kRestart:
      trial.state = TrialState::kPaused;
      break;
    case Policy::Decision::kContinue:
      break;
  }
  trial.goal = plan_.milestone_after(trial.goal);
  return trial;
}

}  // namespace rung
