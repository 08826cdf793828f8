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
      policy_(spec.policy),
      searcher_(make_searcher(spec.space, spec.search)),
      trials_(catalog.trials()) {
  if (searcher_->learns()) {
    for (const TrialRecord& trial : trials_)
      searcher_->on_start(trial.id, catalog.config(trial.id));
  }
  for (const RungResult& result : catalog.rung_results()) {
    policy_.on_result(result);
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
  using enum Asha::Standing;
  policy_.on_standing(trial.id, out ? kOut : waiting ? kWaiting : kNotWaiting);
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

std::int64_t TrialBoard::regular_work(std::int64_t most) const {
  const std::int64_t unstarted = catalog_.settings().trials - std::ssize(trials_);
  const std::int64_t certain = std::min(most, std::ssize(due_) + unstarted);
  return certain + policy_.promotable_count(most - certain);
}

std::optional<TrialId> TrialBoard::finalist() const {
  return running_.empty() && regular_work(1) == 0 ? policy_.finalist() : std::nullopt;
}

std::int64_t TrialBoard::available(std::int64_t most) const {
  return finalist() ? std::min<std::int64_t>(most, 1) : regular_work(most);
}

TrialId TrialBoard::take() {
  if (!due_.empty()) return *due_.begin();
  if (const auto promoted = policy_.promotion() ? policy_.promotion() : finalist()) {
    TrialRecord trial = trials_[*promoted];
    trial.goal = policy_.rung_after(trial.goal);
    update(trial);
    return trial.id;
  }
  const TrialRecord trial{.id = std::ssize(trials_), .goal = policy_.rung_after(0)};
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
  has_judged_ = true;
  switch (policy_.on_result(result)) {
    case Asha::Decision::kComplete:
      trial.state = TrialState::kCompleted;
      return trial;
    case Asha::Decision::kStop:
      trial.state = TrialState::kStopped;
      trial.reason = StopReason::kRanked;
      return trial;
    case Asha::Decision::kPause:
      trial.state = TrialState::kPaused;
      place(trial);
      // The finalist would only be taken up again at once.
      if (finalist() != trial.id) return trial;
      break;
    case Asha::Decision::kContinue:
      break;
  }
  trial.state = TrialState::kRunning;
  trial.goal = policy_.rung_after(trial.goal);
  return trial;
}

}  // namespace rung
