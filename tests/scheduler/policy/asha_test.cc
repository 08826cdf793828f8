#include "scheduler/policy/asha.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/random.h"

namespace rung {
namespace {

using testing::ElementsAre;

// The rule as the paper states it, by counting, with nothing carried between questions.
struct BruteForceAsha {
  std::vector<int> rungs;
  std::size_t factor;
  std::vector<RungResult> results;
  std::map<TrialId, int> paused_at;

  // How many results at that rung come before the trial's; nothing if its own is not finite.
  std::optional<std::size_t> rank(TrialId trial, int epoch, bool ties_count = false) const {
    std::size_t own = 0;
    while (results[own].trial != trial || results[own].epoch != epoch) ++own;
    if (!std::isfinite(results[own].score.loss())) return std::nullopt;
    std::size_t ahead = 0;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].epoch != epoch || !std::isfinite(results[i].score.loss())) continue;
      if (results[i].score.loss() < results[own].score.loss() ||
          (ties_count && results[i].score.loss() == results[own].score.loss() && i < own))
        ++ahead;
    }
    return ahead;
  }

  std::size_t places(int epoch) const {
    return std::ranges::count(results, epoch, &RungResult::epoch) / factor;
  }

  std::optional<TrialId> promotion() const {
    for (const int epoch : std::views::reverse(rungs)) {
      std::map<std::size_t, TrialId> by_rank;
      for (const auto& [trial, at] : paused_at) {
        if (at == epoch) by_rank[rank(trial, at, true).value_or(SIZE_MAX)] = trial;
      }
      if (!by_rank.empty() &&
          rank(by_rank.begin()->second, epoch).value_or(SIZE_MAX) < places(epoch))
        return by_rank.begin()->second;
    }
    return std::nullopt;
  }

  Asha::Decision decision(const RungResult& result, bool pause) const {
    if (result.epoch == rungs.back()) return Asha::Decision::kComplete;
    const std::size_t bound = std::max<std::size_t>(places(result.epoch), pause ? 0 : 1);
    if (rank(result.trial, result.epoch).value_or(SIZE_MAX) < bound)
      return Asha::Decision::kContinue;
    return pause ? Asha::Decision::kPause : Asha::Decision::kStop;
  }
};

double awkward_loss(Random& random) {
  const std::array odd = {std::nan(""), HUGE_VAL, -HUGE_VAL};
  return random.below(8) == 0 ? odd[random.below(3)] : static_cast<double>(random.below(12));
}

TEST(Asha, AgreesWithTheRuleOnRandomEventOrders) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Random random(seed);
    const int factor = 2 + static_cast<int>(random.below(3));
    const AshaOptions options{rung_epochs(1, 2 + random.below(20), factor), factor, seed % 4 != 0};
    Asha asha(options);
    BruteForceAsha rule{options.rungs, static_cast<std::size_t>(factor)};
    std::vector<RungResult> running;  // With the rung that each is heading for.
    const auto rung_after = [&](int epoch) {
      return *std::ranges::upper_bound(options.rungs, epoch);
    };
    TrialId next = 0;
    for (int event = 0; event < 120; ++event) {
      ASSERT_EQ(asha.promotion(), rule.promotion());
      if (running.empty() || (running.size() < 6 && random.below(2) == 0)) {
        const TrialId trial = rule.promotion() ? *rule.promotion() : next++;
        running.push_back({trial, rung_after(rule.paused_at[trial])});
        rule.paused_at.erase(trial);
        asha.on_standing(trial, Asha::Standing::kNotWaiting);
        continue;
      }
      std::swap(running[random.below(running.size())], running.back());
      const RungResult result{running.back().trial, running.back().epoch, awkward_loss(random)};
      running.pop_back();
      if (random.below(10) == 0) {
        asha.on_standing(result.trial, Asha::Standing::kOut);
        continue;
      }
      rule.results.push_back(result);
      const Asha::Decision decision = asha.on_result(result);
      ASSERT_EQ(decision, rule.decision(result, options.pause));
      if (decision == Asha::Decision::kContinue)
        running.push_back({result.trial, rung_after(result.epoch)});
      if (decision == Asha::Decision::kPause) {
        rule.paused_at[result.trial] = result.epoch;
        asha.on_standing(result.trial, Asha::Standing::kWaiting);
      }
    }
  }
}

TEST(Asha, RungsAreIntegersAndEndAtMaxEpochs) {
  EXPECT_THAT(rung_epochs(1, 9, 3), ElementsAre(1, 3, 9));
  EXPECT_THAT(rung_epochs(1, 243, 3), ElementsAre(1, 3, 9, 27, 81, 243));
  EXPECT_THAT(rung_epochs(2, 50, 3), ElementsAre(2, 6, 18, 50));
  EXPECT_THAT(rung_epochs(5, 5, 2), ElementsAre(5));
}

TEST(Asha, TheFinalistIsTheBestThatCanStillTrain) {
  Asha asha({{1, 4}, 4});
  for (const RungResult& result : {RungResult{0, 1, std::nan("")}, {1, 1, 0.1}, {2, 1, 0.2}}) {
    asha.on_result(result);
    asha.on_standing(result.trial, Asha::Standing::kWaiting);
  }
  EXPECT_EQ(asha.finalist(), 1);
  asha.on_standing(1, Asha::Standing::kOut);
  EXPECT_EQ(asha.finalist(), 2);
  asha.on_standing(2, Asha::Standing::kOut);
  EXPECT_EQ(asha.finalist(), std::nullopt);
}

}  // namespace
}  // namespace rung
