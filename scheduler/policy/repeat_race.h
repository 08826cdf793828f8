#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "storage/checkpoints/score.h"

namespace rung {

// Decides which configurations get another repeat. Pure: it depends only on how each repeat stands.
//
// A configuration is passed over while one that has as many results is ahead of it, on the repeats
// that both have run, by more than the rest could plausibly make up. How much that is comes from
// how the leaders' differences vary between repeats.
class RepeatRace {
 public:
  // With `drops` false, every configuration gets all its repeats.
  RepeatRace(int repeats, bool drops) : repeats_(repeats), drops_(drops) {}

  // Each may be said again, as things change. Configurations and their repeats start in order.
  void on_unfinished(std::int64_t configuration, int repeat);
  // No score means that it failed, diverged, broke a constraint or was stopped for being behind.
  void on_finished(std::int64_t configuration, int repeat, const std::optional<Score>& score);
  // The user has stopped or excluded one of its repeats, so it gets no more and outruns no other.
  void withdraw(std::int64_t configuration);

  // One entry for each repeat that could start now, most deserving first, up to `most`. Only a
  // third of the configurations are repeated, one repeat at a time, unless the slots are
  // `otherwise_idle`.
  std::vector<std::int64_t> candidates(std::int64_t most, bool otherwise_idle) const;
  // How many of its repeats have started.
  int started(std::int64_t configuration) const;
  // Whether it has got past its first repeat, and may yet finish them all.
  bool is_in_the_running(std::int64_t configuration) const;

 private:
  using Losses = std::vector<double>;  // By objective.

  struct Repeat {
    bool is_finished = false;
    Losses losses;  // Empty without a score.
  };

  struct Runner {
    std::vector<Repeat> repeats;
    // Of the first repeat, the first two, and so on while all have scores.
    std::vector<Losses> means;
    bool is_spoilt = false;
    bool is_withdrawn = false;

    int results() const { return static_cast<int>(means.size()); }
  };

  struct RaceState {
    std::vector<std::int64_t> in_the_running;  // Those with repeats to start, most deserving first.
    std::int64_t openings = 0;                 // How many more may begin their second.
  };

  void set(std::int64_t configuration, int repeat, Repeat state);
  const RaceState& race_state() const;
  Losses margins(const std::vector<std::int64_t>& leaders) const;
  bool is_outrun(const Runner& runner, const Runner& by, const Losses& margins) const;

  int repeats_;
  bool drops_;
  std::vector<Runner> runners_;                  // By configuration.
  mutable std::optional<RaceState> race_state_;  // Worked out when next asked for.
};

}  // namespace rung
