#pragma once

#include "scheduler/control/commands.h"
#include "storage/catalog/records.h"

namespace rung {

// Has the sweep's scheduler carry out a command, or if there is none does so itself. The change is
// durable on return, and has no text if nothing had to change. Throws InputError if it is refused.
ChangeRecord send_command(const SweepFolder& folder, const SteeringCommand& command);

}  // namespace rung
