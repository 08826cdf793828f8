#include "scheduler/policy/asha.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/field.h"

namespace rung {
namespace {

AshaOptions parse_halving(const Field& section) {
  allow_policy_keys(section, {"reduction_factor", "pause", "rungs"});
  AshaOptions options;
  if (const auto factor = section.find("reduction_factor")) {
    if (factor->json() == 1) {
      factor->fail("reduction_factor is 1, which would promote every trial; use 2 or more.");
    }
    options.reduction_factor = static_cast<int>(factor->integer(2, kMostEpochs));
  }
  if (const auto pause = section.find("pause")) options.pause = pause->boolean();
  return options;
}

// Those at or past `max_epochs` are left out, so that lowering it is enough for a short try.
std::vector<int> listed_rungs(const Field& list, int max_epochs) {
  std::vector<int> epochs;
  int previous = 0;
  for (const Field& rung : list.elements()) {
    previous = static_cast<int>(rung.integer(previous + 1, kMostEpochs));
    if (previous < max_epochs) epochs.push_back(previous);
  }
  epochs.push_back(max_epochs);
  return epochs;
}

}  // namespace

AshaOptions parse_asha(const Field& section, const PolicyBounds& bounds) {
  const int max_epochs = bounds.max_epochs;
  AshaOptions options = parse_halving(section);
  if (const auto pause = section.find("pause"); pause && options.pause && !bounds.can_pause) {
    pause->fail(
        "the script cannot pause, since it has no `resume` words; add them, or remove `pause`.");
  }
  options.pause = options.pause && bounds.can_pause;
  const auto list = section.find("rungs");
  if (list && section.find("min_epochs")) {
    section.at("min_epochs").fail("there are both rungs and min_epochs; keep one of them.");
  }
  options.rungs = list ? listed_rungs(*list, max_epochs)
                       : rung_epochs(parse_min_epochs(section, max_epochs), max_epochs,
                                     options.reduction_factor);
  return options;
}

std::unique_ptr<Policy> AshaPlan::start() const { return std::make_unique<Asha>(options_); }

double AshaPlan::expected_to_pass(std::size_t /*milestone*/, double arrivals) const {
  return std::max(1.0, std::floor(arrivals / options_.reduction_factor));
}

std::shared_ptr<const PolicyPlan> plan_asha(const Field& section, const PolicyBounds& bounds) {
  return std::make_shared<AshaPlan>(parse_asha(section, bounds));
}

// It takes ASHA's keys, so that `--set scheduler.type=none` is enough to turn stopping off.
std::shared_ptr<const PolicyPlan> plan_none(const Field& section, const PolicyBounds& bounds) {
  const int max_epochs = bounds.max_epochs;
  AshaOptions options = parse_halving(section);
  parse_min_epochs(section, kMostEpochs);
  options.rungs = {max_epochs};
  return std::make_shared<AshaPlan>(std::move(options));
}

std::vector<int> rung_epochs(int min_epochs, int max_epochs, int reduction_factor) {
  std::vector<int> epochs;
  for (std::int64_t epoch = min_epochs; epoch < max_epochs; epoch *= reduction_factor) {
    epochs.push_back(static_cast<int>(epoch));
  }
  epochs.push_back(max_epochs);
  return epochs;
}

Asha::Asha(AshaOptions options) : options_(std::move(options)) {}

Asha::Decision Asha::on_result(const RungResult& result) {
  const std::size_t index =
      std::ranges::lower_bound(options_.rungs, result.epoch) - options_.rungs.begin();
  while (rungs_.size() <= index) {
    rungs_.push_back(Leaderboard::make(result.score.losses.size(), options_.reduction_factor));
  }
  Leaderboard& rung = *rungs_[index];
  rung.add(result.trial, result.score);
  review(rungs_, index);
  latest_.insert_or_assign(result.trial, Latest{index, Standing::kNotWaiting});

  if (index + 1 == options_.rungs.size()) return Decision::kComplete;
  if (rung.leads(result.trial)) return Decision::kContinue;
  return options_.pause ? Decision::kPause : instead_of_pause(result.trial);
}

// A stop is final, so until a rung has a leader, the best so far goes on.
Asha::Decision Asha::instead_of_pause(TrialId trial) const {
  return rungs_[latest_.at(trial).rung]->is_best(trial) ? Decision::kContinue : Decision::kStop;
}

void Asha::on_standing(TrialId trial, Standing standing) {
  const auto found = latest_.find(trial);
  if (found == latest_.end()) return;
  found->second.standing = standing;
  rungs_[found->second.rung]->set_waiting(trial, standing == Standing::kWaiting);
}

Policy::Assignment Asha::assign(const Vacancy& vacancy) const {
  std::optional<TrialId> trial = promotion();
  if (!trial && vacancy.unstarted == 0 && !vacancy.others_train) trial = finalist();
  return trial ? Assignment{Assignment::Kind::kResume, *trial} : Policy::assign(vacancy);
}

std::int64_t Asha::assignable(const Vacancy& vacancy, std::int64_t most) const {
  const std::int64_t fresh = Policy::assignable(vacancy, most);
  const std::int64_t count = fresh + promotable_count(most - fresh);
  return count == 0 && most > 0 && !vacancy.others_train && finalist() ? 1 : count;
}

std::optional<TrialId> Asha::promotion() const {
  for (const auto& rung : std::views::reverse(rungs_)) {
    if (const auto waiting = rung->waiting_leaders(1); !waiting.empty()) return waiting.front();
  }
  return std::nullopt;
}

bool Asha::needs_checkpoint(TrialId trial) const {
  const auto found = latest_.find(trial);
  return found != latest_.end() && found->second.standing == Standing::kWaiting &&
         rungs_[found->second.rung]->leads(trial);
}

std::int64_t Asha::promotable_count(std::int64_t most) const {
  std::int64_t count = 0;
  for (const auto& rung : rungs_) count += std::ssize(rung->waiting_leaders(most - count));
  return count;
}

std::optional<TrialId> Asha::finalist() const {
  if (rungs_.size() == options_.rungs.size()) return std::nullopt;
  for (std::size_t index = rungs_.size(); index-- > 0;) {
    for (const TrialId trial : rungs_[index]->best(rungs_[index]->size())) {
      const Latest& latest = latest_.at(trial);
      if (latest.standing == Standing::kOut || latest.rung != index) continue;
      // One that ended of its own accord has had its chance, and no worse trial takes its place.
      return latest.standing == Standing::kWaiting ? std::optional(trial) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace rung
