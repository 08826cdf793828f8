#pragma once

#include "scheduler/simulation/simulator.h"

namespace rung::cli {

// Tells the user where the recorded curves could not answer.
void warn_of_gaps(const SweepSpec& spec, const Recording& recording, const CurveFinder& finder,
                  const Simulation& simulation);

Json simulation_json(const Simulation& simulation, const std::string& metric);
void print_simulation(const Simulation& simulation, const std::string& metric,
                      const Cadence& cadence);

}  // namespace rung::cli
