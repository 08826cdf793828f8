#include "scheduler/simulation/estimate.h"

#include <algorithm>

#include "base/random.h"
#include "scheduler/control/trial_board.h"

namespace rung {
namespace {

// Results played in all, over several sweeps. In a sweep with more, the policy's own forecast is
// near enough.
constexpr std::int64_t kResultsPlayed = 40'000;
constexpr std::int64_t kMostSweepsPlayed = 50;
// Beside a standard deviation of 1 between trials.
constexpr double kNoisePerMilestone = 0.3;

// Returns how many trials reach each milestone's epoch in one sweep with one slot.
std::map<int, std::int64_t> play_sweep(const SweepSpec& spec, Random& random) {
  CatalogWriter catalog = CatalogWriter::create(":memory:", spec.settings());
  TrialBoard board(spec, catalog);
  std::vector<double> qualities;
  while (board.available(1) > 0) {
    TrialRecord trial = board[board.take({})];
    if (trial.id == std::ssize(qualities)) qualities.push_back(random.normal());
    trial.state = TrialState::kRunning;
    for (board.update(trial); trial.state == TrialState::kRunning; board.update(trial)) {
      trial.epochs = trial.goal;
      trial = board.judge(trial, qualities[trial.id] + kNoisePerMilestone * random.normal(), {});
    }
  }
  return catalog.rung_counts();
}

}  // namespace

CostEstimate estimate_cost(const std::shared_ptr<const PolicyPlan>& plan, std::int64_t trials) {
  const std::vector<int>& milestones = plan->milestones();
  const bool breeds = plan->breeding() != nullptr;
  if (breeds) trials = plan->breeding()->population;
  const std::int64_t sweeps =
      breeds ? 0 : std::min(kMostSweepsPlayed, kResultsPlayed / (trials * std::ssize(milestones)));
  const SweepSpec spec{.criteria = {{{"loss"}}}, .trials = trials, .policy = plan};
  std::map<int, std::int64_t> totals;
  Random random(0);
  for (std::int64_t i = 0; i < sweeps; ++i) {
    for (const auto& [epoch, count] : play_sweep(spec, random)) totals[epoch] += count;
  }

  CostEstimate estimate;
  for (std::size_t i = 0; i < milestones.size(); ++i) {
    auto arrivals = static_cast<double>(trials);
    if (i > 0 && sweeps == 0) arrivals = plan->expected_to_pass(i - 1, estimate.trials.back());
    if (sweeps > 0)
      arrivals = static_cast<double>(totals[milestones[i]]) / static_cast<double>(sweeps);
    estimate.trials.push_back(arrivals);
    estimate.epochs += arrivals * (milestones[i] - (i > 0 ? milestones[i - 1] : 0));
  }
  return estimate;
}

}  // namespace rung
