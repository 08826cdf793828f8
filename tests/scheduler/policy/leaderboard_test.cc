#include "scheduler/policy/leaderboard.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include <map>
#include "base/random.h"

namespace rung {
namespace {

using testing::ElementsAre;

// The plain way: one more than the deepest of those that dominate it.
int front_of(const Score& score, const std::vector<Score>& all,
             std::map<const Score*, int>& known) {
  if (known.contains(&score)) return known[&score];
  int front = 0;
  for (const Score& other : all) {
    if (other.dominates(score)) front = std::max(front, front_of(other, all, known) + 1);
  }
  return known[&score] = front;
}

TEST(Leaderboard, OrdersSeveralObjectivesFrontByFront) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Random random(seed);
    const std::size_t objectives = 2 + seed % 2;
    const auto board = Leaderboard::make(objectives, 3);
    std::vector<Score> scores;
    for (TrialId trial = 0; trial < 40; ++trial) {
      Score& score = scores.emplace_back(std::vector<double>(objectives), random.below(8) == 0);
      for (double& loss : score.losses) loss = static_cast<double>(random.below(8));
      board->add(trial, score);
    }
    std::map<const Score*, int> known;
    std::vector<int> fronts;
    const std::vector<TrialId> placed = board->best(40 / 3);
    for (const TrialId trial : board->best(40)) {
      EXPECT_EQ(board->leads(trial), std::ranges::any_of(placed, [&](TrialId other) {
                  return !scores[other].precedes(scores[trial]) &&
                         !scores[trial].precedes(scores[other]);
                }));
      fronts.push_back(front_of(scores[trial], scores, known));
    }
    EXPECT_EQ(fronts.size(), 40);
    EXPECT_TRUE(std::ranges::is_sorted(fronts));
  }
}

TEST(Leaderboard, PutsTheEndsOfAFrontFirstAndThenTheLeastCrowded) {
  const auto board = Leaderboard::make(2, 2);
  TrialId trial = 0;
  for (const double x : {1.0, 10.0, 6.0, 0.0, 1.5}) board->add(trial++, Score({x, 10 - x}, 0));
  board->add(trial, Score({NAN, -1}, 0));
  EXPECT_THAT(board->best(9), ElementsAre(3, 1, 2, 4, 0));
  for (const TrialId waiting : {0, 2, 5}) board->set_waiting(waiting, true);
  EXPECT_THAT(board->waiting_leaders(9), ElementsAre(2));
}

TEST(Leaderboard, RanksThoseThatBreakAConstraintByHowFar) {
  const auto board = Leaderboard::make(1, 3);
  board->add(0, Score({0.1}, 2));
  board->add(1, Score({0.2}, 1));
  board->add(2, Score({0.9}, 0));
  EXPECT_THAT(board->best(9), ElementsAre(2, 1, 0));
}

}  // namespace
}  // namespace rung
