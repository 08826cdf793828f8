#include "scheduler/control/trial_board.h"

#include <algorithm>
#include "base/random.h"
#include "scheduler/spec/precedents.h"
#include "storage/catalog/contenders.h"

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

TrialBoard::TrialBoard(const SweepSpec& spec, CatalogWriter& catalog, Offload offload)
    : spec_(spec),
      catalog_(catalog),
      plan_(*spec.policy),
      policy_(plan_.start()),
      searcher_(make_searcher(spec.space, spec.search), std::move(offload)),
      trials_(catalog.trials()) {
  if (spec.criteria.repeats) race_.emplace(*spec.criteria.repeats, spec.drops_repeats);
  for (const TrialRecord& trial : trials_) {
    if (race_ || spec.criteria.breeds) origins_.push_back(catalog.origin(trial.id));
    if (const int born = origin(trial.id).epoch; born > 0) policy_->on_birth(trial.id, born);
  }
  restore_searcher();
  for (const RungResult& result : catalog.rung_results()) {
    policy_->on_result(result);
    tell_searcher(result.trial, result.epoch, result.score);
  }
  for (const TrialRecord& trial : trials_) {
    place(trial);
    tell_searcher_of_end(trial);
  }
}

void TrialBoard::restore_searcher() {
  searcher_.tell([this](Searcher& searcher) {
    for (const PrecedentRecord& record : catalog_.precedents()) {
      searcher.on_precedent(as_precedent(record, spec_));
    }
    for (const TrialRecord& trial : trials_) {
      if (!is_searchers_choice(trial.id)) continue;
      if (searcher.learns()) searcher.on_start(suggested_, catalog_.config(trial.id));
      ++suggested_;
    }
  });
}

Origin TrialBoard::origin(TrialId id) const { return origins_.empty() ? Origin{id} : origins_[id]; }

bool TrialBoard::is_searchers_choice(TrialId id) const {
  return origin(id).repeat == 0 && origin(id).epoch == 0;
}

void TrialBoard::update(const TrialRecord& trial) {
  const bool moved = trial.state != trials_[trial.id].state;
  trials_[trial.id] = trial;
  catalog_.update_trial(trial);
  place(trial);
  if (moved) tell_searcher_of_end(trial);
}

void TrialBoard::orphan(TrialId id) {
  new_children_.erase(id);
  origins_[id].parent.reset();
  catalog_.set_origin(id, origins_[id]);
}

void TrialBoard::place(const TrialRecord& trial) {
  const bool idle = trial.state == TrialState::kPending || trial.state == TrialState::kPaused;
  set_membership(due_, trial.id, idle && trial.epochs < trial.goal);
  set_membership(running_, trial.id, trial.state == TrialState::kRunning);
  const bool trains = is_due(trial.id) || trial.state == TrialState::kRunning;
  const Origin own = origin(trial.id);
  if (own.parent) {
    const bool needs_parent = trains && trial.epochs < plan_.milestone_after(own.epoch);
    if (!needs_parent && new_children_.contains(trial.id)) released_parents_.insert(*own.parent);
    set_membership(new_children_, trial.id, needs_parent);
  }
  if (race_) tell_race(trial);
  if (own.repeat > 0) return;
  const bool out = trial.state == TrialState::kFailed || trial.reason == StopReason::kRequested;
  using enum Policy::Standing;
  policy_->on_standing(trial.id, out ? kOut : trains ? kNotWaiting : idle ? kWaiting : kEnded);
}

void TrialBoard::tell_race(const TrialRecord& trial) {
  const Origin own = origin(trial.id);
  const bool is_cut_off = trial.state == TrialState::kFailed || trial.reason == StopReason::kRanked;
  if (!is_cut_off && !trial.ran_to_end())
    return race_->on_unfinished(own.configuration, own.repeat);
  const auto best =
      is_cut_off ? std::nullopt : catalog_.best_epoch(trial.id, spec_.objective().metric);
  race_->on_finished(own.configuration, own.repeat,
                     best ? std::optional(score_of(catalog_, {{*best}})) : std::nullopt);
}

void TrialBoard::tell_searcher(TrialId id, int epoch, const Score& score) {
  if (!searcher_.learns() || !is_searchers_choice(id)) return;
  searcher_.tell([configuration = origin(id).configuration, epoch, score](Searcher& searcher) {
    searcher.on_result(configuration, epoch, score);
  });
}

void TrialBoard::tell_searcher_of_end(const TrialRecord& trial) {
  if (!searcher_.learns() || trial.requested || !is_searchers_choice(trial.id)) return;
  if (trial.state == TrialState::kFailed) {
    searcher_.tell([configuration = origin(trial.id).configuration](Searcher& searcher) {
      searcher.on_failure(configuration);
    });
  }
  // A trial that ends between rungs has no rung result, but the searcher can still learn from it.
  if (trial.ran_to_end() && trial.epochs < trial.goal) {
    const auto best = catalog_.best_epoch(trial.id, spec_.objective().metric);
    const auto report = catalog_.report(trial.id, best ? best->epoch : trial.epochs);
    tell_searcher(trial.id, trial.goal,
                  catalog_.ranker().score(report ? report->metrics : Metrics()));
  }
}

bool TrialBoard::needs_checkpoint(TrialId id) const {
  return running_.contains(id) || is_due(id) || policy_->needs_checkpoint(id) ||
         !epochs_children_need(id).empty() ||
         (race_ && race_->is_in_the_running(origin(id).configuration));
}

std::vector<int> TrialBoard::epochs_children_need(TrialId id) const {
  std::vector<int> epochs;
  for (const TrialId child : new_children_) {
    if (origins_[child].parent == id) epochs.push_back(origins_[child].epoch);
  }
  return epochs;
}

Policy::Vacancy TrialBoard::vacancy() const {
  const Breeding* breeding = plan_.breeding();
  const std::int64_t wanted =
      breeding != nullptr ? breeding->population : catalog_.settings().trials;
  return {.unstarted = wanted - suggested_, .others_train = !running_.empty() || !due_.empty()};
}

std::int64_t TrialBoard::available(std::int64_t most) const {
  std::int64_t count = std::min(most, std::ssize(due_));
  count += policy_->assignable(vacancy(), most - count);
  return count +
         (race_ ? std::ssize(race_->candidates(most - count, vacancy().unstarted == 0)) : 0);
}

std::optional<std::int64_t> TrialBoard::configuration_to_repeat(bool otherwise_idle) const {
  const auto candidates =
      race_ ? race_->candidates(1, otherwise_idle) : std::vector<std::int64_t>();
  return candidates.empty() ? std::nullopt : std::optional(candidates.front());
}

bool TrialBoard::prepare(const std::set<TrialId>& passed_over) {
  if (!searcher_.learns() || due_.size() > passed_over.size() || configuration_to_repeat(false))
    return true;
  const Policy::Assignment next = policy_->assign(vacancy());
  return next.kind != Policy::Assignment::Kind::kCreate || next.parent ||
         searcher_.prepare(suggested_);
}

TrialId TrialBoard::take(const std::set<TrialId>& passed_over) {
  for (const TrialId id : due_) {
    if (!passed_over.contains(id)) return id;
  }
  if (const auto configuration = configuration_to_repeat(false))
    return create_repeat(*configuration);
  const Policy::Assignment next = policy_->assign(vacancy());
  switch (next.kind) {
    case Policy::Assignment::Kind::kResume: {
      TrialRecord trial = trials_[next.trial];
      trial.goal = plan_.milestone_after(trial.goal);
      update(trial);
      return trial.id;
    }
    case Policy::Assignment::Kind::kWait:
      return create_repeat(configuration_to_repeat(true).value());
    case Policy::Assignment::Kind::kCreate:
      break;
  }
  if (next.parent) return create_child(next);
  const std::int64_t configuration = suggested_++;
  return create({configuration}, searcher_.take(configuration));
}

TrialId TrialBoard::create(const Origin& origin, const Json& config) {
  const TrialRecord trial{
      .id = std::ssize(trials_),
      .epochs = origin.epoch,
      .goal = origin.repeat > 0 ? spec_.max_epochs() : plan_.milestone_after(origin.epoch)};
  catalog_.add_trial(trial, config);
  if (race_ || origin.parent) catalog_.set_origin(trial.id, origin);
  if (race_ || spec_.criteria.breeds) origins_.push_back(origin);
  if (origin.parent) policy_->on_birth(trial.id, origin.epoch);
  place(trials_.emplace_back(trial));
  return trial.id;
}

TrialId TrialBoard::create_repeat(std::int64_t configuration) {
  return create({configuration, race_->started(configuration)},
                catalog_.config(catalog_.repeats_of(configuration).front()));
}

TrialId TrialBoard::create_child(const Policy::Assignment& birth) {
  if (birth.replaced) {
    TrialRecord loser = trials_[*birth.replaced];
    loser.state = TrialState::kStopped;
    loser.reason = StopReason::kRanked;
    update(loser);
  }
  const TrialId id = std::ssize(trials_), parent = birth.parent.value();
  const std::uint64_t seed = mix_seed(mix_seed(spec_.search.seed, "mutation"), id);
  return create({.configuration = id, .parent = parent, .epoch = trials_[parent].goal},
                plan_.breeding()->mutation.apply(spec_.space, catalog_.config(parent), seed));
}

TrialRecord TrialBoard::judge(TrialRecord trial, const Score& score, Judging judging) {
  if (origin(trial.id).repeat > 0) {
    trial.state = TrialState::kCompleted;
    return trial;
  }
  const RungResult result{trial.id, trial.epochs, score};
  catalog_.add_rung_result(result);
  tell_searcher(result.trial, result.epoch, result.score);
  Policy::Decision decision = policy_->on_result(result);
  if (decision == Policy::Decision::kPause && judging.saves_nothing)
    decision = policy_->instead_of_pause(trial.id);
  switch (decision) {
    case Policy::Decision::kComplete:
      trial.state = TrialState::kCompleted;
      return trial;
    case Policy::Decision::kStop:
      if (judging.is_ahead && trial.epochs < spec_.max_epochs()) break;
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
