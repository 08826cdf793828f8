#pragma once

#include "scheduler/control/commands.h"

namespace rung {

// The command in a POST to /api/ACTION, whose body is JSON:
//   stop     {trials}
//   exclude  {trials, undo}
//   add      {from, values}, where each value is YAML text, as for `rung add`
//   set      {assignments}, each KEY=VALUE
// Throws InputError for anything else.
SteeringCommand posted_command(std::string_view action, std::string_view body);

}  // namespace rung
