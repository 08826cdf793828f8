#pragma once

#include "scheduler/control/commands.h"
#include "scheduler/control/trial_board.h"

namespace rung {

// Carries out a request on a sweep's trials and settings, and adds it to the list of changes, for
// the catalog's next commit. `spec` is the board's. Ending the attempts of the trials that this
// stops is left to the caller. Throws InputError, having changed nothing, if it cannot be done.
ChangeRecord steer(SweepSpec& spec, CatalogWriter& catalog, TrialBoard& board,
                   const SteeringRequest& request, double now);

}  // namespace rung
