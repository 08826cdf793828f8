#include <gmock/gmock.h>

#include "base/random.h"
#include "storage/catalog/contenders.h"
#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

Contender winner_of(const Catalog& catalog) {
  return most_mature(catalog, [](Contender&) { return true; }).at(0);
}

// Folds differ far more than configurations do, and each result has noise of its own.
double fold_loss(std::uint64_t seed, std::int64_t configuration, int repeat) {
  const std::uint64_t own = mix_seed(seed, configuration);
  return Random(own).uniform() + 3 * Random(mix_seed(seed, 1000 + repeat)).uniform() +
         0.05 * Random(mix_seed(own, repeat)).normal();
}

TEST(Repeats, FindTheBestMeanWithHalfTheTrials) {
  constexpr int kSweeps = 40;
  int found = 0, by_first_fold = 0;
  std::int64_t trials = 0;
  for (std::uint64_t seed = 0; seed < kSweeps; ++seed) {
    MemorySweep sweep("{trials: 20, repeats: 5, scheduler: {max_epochs: 1}}");
    sweep.run([&](TrialId trial, int) {
      const Origin origin = sweep.catalog.origin(trial);
      return fold_loss(seed, origin.configuration, origin.repeat);
    });
    std::vector<double> means(20), firsts(20);
    for (int configuration = 0; configuration < 20; ++configuration) {
      firsts[configuration] = fold_loss(seed, configuration, 0);
      for (int k = 0; k < 5; ++k) means[configuration] += fold_loss(seed, configuration, k) / 5;
    }
    const auto best = std::ranges::min_element(means) - means.begin();
    const Contender winner = winner_of(sweep.catalog);
    const std::int64_t chosen = sweep.catalog.origin(winner.best().trial).configuration;
    EXPECT_EQ(winner.repeats->count, 5);
    EXPECT_NEAR(winner.loss, means[chosen], 1e-12);
    found += chosen == best ? 1 : 0;
    by_first_fold += std::ranges::min_element(firsts) - firsts.begin() == best ? 1 : 0;
    trials += sweep.catalog.trial_count();
  }
  EXPECT_GE(found, kSweeps - 2);
  EXPECT_LT(by_first_fold, kSweeps - 8);
  EXPECT_LT(trials, kSweeps * 20 * 5 / 2);
}

TEST(Repeats, AllRunWithoutEarlyStopping) {
  MemorySweep sweep("{trials: 3, repeats: 4, scheduler: {type: none, max_epochs: 2}}");
  sweep.run([](TrialId trial, int) { return static_cast<double>(trial); });
  EXPECT_EQ(sweep.catalog.trials_by_state().at(TrialState::kCompleted), 12);
}

TEST(Repeats, OneThatDivergesTakesItsConfigurationOutOfTheRace) {
  MemorySweep sweep("{trials: 3, repeats: 4, scheduler: {max_epochs: 1}}");
  sweep.run([&](TrialId trial, int) {
    const Origin origin = sweep.catalog.origin(trial);
    const bool diverges = origin.configuration == 0 && origin.repeat == 2;
    return diverges ? std::nan("") : static_cast<double>(origin.configuration);
  });
  EXPECT_EQ(sweep.catalog.repeats_of(0).size(), 3);
  EXPECT_EQ(winner_of(sweep.catalog).loss, 1);
}

TEST(Repeats, ALuckyOneDoesNotReachTheTarget) {
  MemorySweep sweep("{trials: 6, repeats: 2, scheduler: {max_epochs: 1, target: 0.5}}");
  sweep.run([&](TrialId trial, int) { return sweep.catalog.origin(trial).repeat * 2.0; });
  EXPECT_EQ(sweep.catalog.configuration_count(), 6);
}

}  // namespace
}  // namespace rung
