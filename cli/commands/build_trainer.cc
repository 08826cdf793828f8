#include "base/text.h"
#include "base/trainer_program.h"
#include "cli/command.h"

namespace rung::cli {
namespace {

void define_build_trainer(Command& command) {
  command.action([] {
    fmt::print("{}\n", printable(trainer_program().string()));
    return kSuccess;
  });
}

const CommandEntry kBuildTrainerEntry{Section::kMaintain, "build-trainer",
                                      "Build the built-in trainer now, and not on first use",
                                      &define_build_trainer};

}  // namespace
}  // namespace rung::cli
