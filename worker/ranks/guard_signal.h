#pragma once

#include <csignal>

namespace rung {

// Tells rung-guard to kill its rank. It ignores other signals, which a cluster sends to every
// process of a job, and which are for the rank to act on.
inline constexpr int kGuardStopSignal = SIGPWR;

}  // namespace rung
