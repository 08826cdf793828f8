#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/progress/advice.h"
#include "scheduler/simulation/curves.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

struct SimulationOptions {
  std::int64_t slots = 1;
  // How long a slot takes to start or continue a trial. It does not count as busy meanwhile.
  double launch_seconds = 0;
  std::optional<double> time_limit;
  std::vector<PrecedentRecord> precedents;
};

// What a simulated sweep did. Times are virtual seconds from its start.
struct Simulation {
  struct Moment {
    double time = 0;
    std::int64_t epochs = 0;   // Trained so far.
    double training_time = 0;  // So far, summed over the slots.
  };

  // A result that was better than all before it.
  struct Improvement {
    Moment moment;
    TrialId trial = 0;
    int epoch = 0;
    double value = 0;
  };

  struct FrontMember {
    TrialId trial = 0;
    int epoch = 0;
    Metrics metrics;  // With repeats, their means.
    Json config;
  };

  // The state of things at any time up to the end.
  Moment at(double time) const;
  // Nothing if no finite value had been reported by then.
  std::optional<Improvement> best_at(double time) const;
  // The share of the slots' time between two times that went on training; nothing if they are
  // equal.
  std::optional<double> busy_share(double from, double to) const;

  const Moment& end() const { return moments.back(); }

  std::int64_t slots = 0;
  SweepProgress progress;
  std::int64_t trials = 0;
  double last_new_trial = 0;  // When it was launched.
  // Those trained past the end of their curve, which then repeats its last epoch.
  std::int64_t unrecorded_epochs = 0;
  std::vector<Moment> moments = {{}};  // One for each time at which something happened.
  std::vector<Improvement> improvements;
  Json best_config;
  Advice advice;
  std::vector<FrontMember> front;  // At the end, if there are several objectives.
};

// Runs the real controller, policy and searcher, with a catalog in memory and with curves in place
// of training. The same arguments give the same result.
Simulation simulate(const SweepSpec& spec, const CurveFinder& curves,
                    const SimulationOptions& options);

}  // namespace rung
