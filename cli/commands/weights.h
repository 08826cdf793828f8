#pragma once

#include <functional>

#include "cli/command.h"

namespace rung::cli {

void define_weights_inspect(Command command);
void define_weights_convert(Command command);
void define_weights_check(Command command);
void define_weights_reshard(Command command);

// Runs `work`, which must call `stop_if_interrupted` often. Ctrl-C and SIGTERM then unwind it, so
// that it removes its drafts, and the result is kInterrupted. A second signal ends the process.
int run_interruptibly(const std::function<int()>& work);
void stop_if_interrupted();

}  // namespace rung::cli
