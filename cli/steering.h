#pragma once

#include "cli/command.h"
#include "scheduler/control/commands.h"

// What `stop`, `exclude`, `add` and `set` have in common.

namespace rung::cli {

// Throws InputError for a word that is no id.
std::vector<TrialId> trial_ids(const std::vector<std::string>& words);

// Sends the command, says what came of it and what to do next, and returns the exit status.
// `otherwise` is said if it changed nothing.
int send_and_tell(const SweepFolder& folder, const SteeringCommand& command, bool as_json,
                  std::string_view otherwise = "");

}  // namespace rung::cli
