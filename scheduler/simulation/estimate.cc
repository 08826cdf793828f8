#include "scheduler/simulation/estimate.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace rung {
namespace {

// Played in all, over as many sweeps as it takes. In a larger sweep, the surplus of promotions is
// too small a share to matter.
constexpr std::int64_t kTrialsPlayed = 10'000;
// Beside a standard deviation of 1 between trials.
constexpr double kNoisePerRung = 0.3;

// Adds to `arrivals` the trials that reach each rung in one sweep with one slot.
void play_sweep(const AshaOptions& options, std::int64_t trials, Random& random,
                std::vector<double>& arrivals) {
  struct Trial {
    double quality = 0;
    std::size_t next_rung = 0;
  };
  Asha policy(options);
  std::vector<Trial> started;
  for (;;) {
    std::optional<TrialId> id = policy.promotion();
    if (!id && std::ssize(started) < trials) {
      id = std::ssize(started);
      started.push_back({random.normal()});
    }
    if (!id) id = policy.finalist();
    if (!id) return;

    policy.on_standing(*id, Asha::Standing::kNotWaiting);
    Trial& trial = started[*id];
    Asha::Decision decision = Asha::Decision::kContinue;
    while (decision == Asha::Decision::kContinue) {
      ++arrivals[trial.next_rung];
      const double loss = trial.quality + kNoisePerRung * random.normal();
      decision = policy.on_result({*id, options.rungs[trial.next_rung++], loss});
    }
    if (decision == Asha::Decision::kPause) policy.on_standing(*id, Asha::Standing::kWaiting);
  }
}

}  // namespace

CostEstimate estimate_cost(const AshaOptions& policy, std::int64_t trials) {
  CostEstimate estimate{.trials = std::vector<double>(policy.rungs.size())};
  const std::int64_t sweeps = kTrialsPlayed / trials;
  Random random(0);
  for (std::int64_t i = 0; i < sweeps; ++i) play_sweep(policy, trials, random, estimate.trials);

  for (std::size_t rung = 0; rung < policy.rungs.size(); ++rung) {
    double& arrivals = estimate.trials[rung];
    const double exact_share =
        static_cast<double>(trials) / std::pow(policy.reduction_factor, rung);
    arrivals = sweeps > 0 ? arrivals / static_cast<double>(sweeps) : std::max(1.0, exact_share);
    estimate.epochs += arrivals * (policy.rungs[rung] - (rung > 0 ? policy.rungs[rung - 1] : 0));
  }
  return estimate;
}

}  // namespace rung
