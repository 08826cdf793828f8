#include "scheduler/control/trial_board.h"

#include <algorithm>
#include <utility>

#include "base/random.h"
#include "scheduler/control/transitions.h"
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

void tell_race(RepeatRace& race, const Catalog& catalog, const TrialRecord& trial, Origin own) {
  const bool is_cut_off = trial.state == TrialState::kFailed || trial.reason == StopReason::kRanked;
  if (!is_cut_off && !trial.ran_to_end()) return race.on_unfinished(own.configuration, own.repeat);
  const auto best =
      is_cut_off ? std::nullopt : catalog.best_epoch(trial.id, catalog.objective().metric);
  race.on_finished(own.configuration, own.repeat,
                   best ? std::optional(score_of(catalog, {{*best}})) : std::nullopt);
}

}  // namespace

TrialBoard::TrialBoard(const SweepSpec& spec, CatalogWriter& catalog, Offload offload)
    : spec_(spec),
      catalog_(catalog),
      plan_(*spec.policy),
      offload_(std::move(offload)),
      lineage_(catalog) {
  reload();
  if (!trials_.empty()) return;
  for (const Json& config : spec.given) add_given(config);
}

void TrialBoard::reload() {
  trials_ = catalog_.trials();
  policy_ = plan_.start();
  asks_.emplace(spec_, catalog_, lineage_, trials_);
  restart_searcher();
  if (spec_.criteria.repeats) race_.emplace(*spec_.criteria.repeats, spec_.drops_repeats);
  for (const TrialRecord& trial : trials_) {
    if (const int born = origin(trial.id).epoch; born > 0) policy_->on_birth(trial.id, born);
  }
  for (const RungResult& result : catalog_.rung_results()) {
    if (!trials_[result.trial].given) policy_->on_result(result);
  }
  for (const TrialRecord& trial : trials_) place(trial);
}

void TrialBoard::restart_searcher() {
  suggestions_ =
      std::make_shared<Suggestions>(spec_, catalog_, lineage_, *asks_, trials_, offload_);
  if (!spec_.search.learns()) return;
  for (const RungResult& result : catalog_.rung_results()) suggestions_->on_result(result);
  for (const TrialRecord& trial : trials_) suggestions_->on_state(trial);
}

// Only before a result or an end, since until then a trial may be halfway through its asks.
void TrialBoard::settle_asks(const TrialRecord& trial) {
  const Asks::News news = asks_->settle(trial);
  if (news == Asks::News::kSpace) restart_searcher();
  if (news == Asks::News::kValues) suggestions_->on_values(trial);
}

void TrialBoard::add_given(const Json& config, Json plan) {
  const std::int64_t configuration = next_configuration();
  for (int repeat = 0; repeat < spec_.criteria.repeats.value_or(1); ++repeat)
    create({configuration, repeat}, config, std::exchange(plan, Json::object()), /*given=*/true);
}

void TrialBoard::update(const TrialRecord& trial) {
  const bool moved = trial.state != trials_[trial.id].state;
  if (moved && (trial.ran_to_end() || trial.state == TrialState::kFailed)) settle_asks(trial);
  trials_[trial.id] = trial;
  catalog_.update_trial(trial);
  place(trial);
  if (moved) suggestions_->on_state(trial);
}

void TrialBoard::place(const TrialRecord& trial) {
  const bool idle = trial.state == TrialState::kPending || trial.state == TrialState::kPaused;
  set_membership(due_, trial.id, idle && trial.epochs < trial.goal);
  if (trial.given) set_membership(due_and_given_, trial.id, is_due(trial.id));
  set_membership(running_, trial.id, trial.state == TrialState::kRunning);
  const bool trains = is_due(trial.id) || trial.state == TrialState::kRunning;
  const Origin own = origin(trial.id);
  if (own.parent)
    lineage_.set_needs_parent(trial.id, trains && trial.epochs < plan_.milestone_after(own.epoch));
  const bool is_withdrawn = trial.excluded || trial.reason == StopReason::kRequested;
  if (race_) tell_race(*race_, catalog_, trial, own);
  if (race_ && is_withdrawn) race_->withdraw(own.configuration);
  if (own.repeat > 0 || trial.given) return;
  const bool out = trial.state == TrialState::kFailed || is_withdrawn;
  using enum Policy::Standing;
  policy_->on_standing(trial.id, out ? kOut : trains ? kNotWaiting : idle ? kWaiting : kEnded);
}

bool TrialBoard::needs_checkpoint(TrialId id) const {
  return running_.contains(id) || is_due(id) || policy_->needs_checkpoint(id) ||
         !lineage_.epochs_needed_of(id).empty() ||
         (race_ && race_->is_in_the_running(origin(id).configuration));
}

Policy::Vacancy TrialBoard::vacancy() const {
  const Breeding* breeding = plan_.breeding();
  const std::int64_t wanted =
      breeding != nullptr ? breeding->population : catalog_.settings().trials;
  return {.unstarted = wanted - suggestions_->count(),
          .others_train = !running_.empty() || !due_.empty()};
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
  if (!suggestions_->may_take_time() || due_.size() > passed_over.size() ||
      configuration_to_repeat(false))
    return true;
  const Policy::Assignment next = policy_->assign(vacancy());
  return next.kind != Policy::Assignment::Kind::kCreate || next.parent || suggestions_->prepare();
}

TrialId TrialBoard::take(const std::set<TrialId>& passed_over) {
  for (const std::set<TrialId>* due : {&due_and_given_, &due_}) {
    for (const TrialId id : *due) {
      if (!passed_over.contains(id)) return id;
    }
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
  Json config = suggestions_->take();
  Json plan = asks_->growing().take_plan(config);
  return create({next_configuration()}, config, std::move(plan));
}

std::int64_t TrialBoard::next_configuration() const {
  return spec_.criteria.repeats ? catalog_.configuration_count() : std::ssize(trials_);
}

TrialId TrialBoard::create(const Origin& origin, const Json& config, Json plan, bool given) {
  const TrialRecord trial{
      .id = std::ssize(trials_),
      .epochs = origin.epoch,
      .goal = origin.repeat > 0 ? spec_.max_epochs() : plan_.milestone_after(origin.epoch),
      .given = given};
  catalog_.add_trial(trial, config);
  lineage_.add(trial.id, origin);
  asks_->set_plan(trial.id, std::move(plan));
  suggestions_->on_start(trial);
  if (origin.parent) policy_->on_birth(trial.id, origin.epoch);
  place(trials_.emplace_back(trial));
  return trial.id;
}

TrialId TrialBoard::create_repeat(std::int64_t configuration) {
  return create({configuration, race_->started(configuration)},
                catalog_.config(catalog_.repeats_of(configuration).front()));
}

TrialId TrialBoard::create_child(const Policy::Assignment& birth) {
  if (birth.replaced) update(stopped(trials_[*birth.replaced], StopReason::kRanked));
  const TrialId id = std::ssize(trials_), parent = birth.parent.value();
  const std::uint64_t seed = mix_seed(mix_seed(spec_.search.seed, "mutation"), id);
  Json config = catalog_.config(parent);
  Json plan = asks_->take_values(parent, config);
  return create({.configuration = id, .parent = parent, .epoch = trials_[parent].goal},
                plan_.breeding()->mutation.apply(spec_.space, config, seed), std::move(plan));
}

TrialRecord TrialBoard::judge(TrialRecord trial, const Score& score, Judging judging) {
  if (origin(trial.id).repeat > 0) return completed(trial);
  settle_asks(trial);
  const RungResult result{trial.id, trial.epochs, score};
  catalog_.add_rung_result(result);
  suggestions_->on_result(result);
  Policy::Decision decision = !trial.given                        ? policy_->on_result(result)
                              : trial.epochs < spec_.max_epochs() ? Policy::Decision::kContinue
                                                                  : Policy::Decision::kComplete;
  if (decision == Policy::Decision::kPause && judging.saves_nothing)
    decision = policy_->instead_of_pause(trial.id);
  switch (decision) {
    case Policy::Decision::kComplete:
      return completed(trial);
    case Policy::Decision::kStop:
      if (judging.is_ahead && trial.epochs < spec_.max_epochs()) break;
      return stopped(trial, StopReason::kRanked);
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
