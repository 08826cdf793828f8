#pragma once

#include "scheduler/service/pause_check.h"

namespace rung::cli {

// The verdict and the advice of `rung check --pause`. Not yet safe for a terminal.
std::string pause_check_text(const PauseCheck& check);

}  // namespace rung::cli
