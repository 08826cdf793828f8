#include "cli/commands/weights.h"

#include <atomic>
#include <csignal>

#include "base/console.h"
#include "base/errors.h"

namespace rung::cli {
namespace {

std::atomic<bool> weights_work_interrupted = false;

void define_weights(Command& command) {
  define_weights_inspect(command.subcommand("inspect", "Show what a checkpoint holds"));
  define_weights_convert(
      command.subcommand("convert", "Write a checkpoint's weights as a plain CPU state dict"));
  define_weights_check(
      command.subcommand("check", "Compare a checkpoint's keys and shapes with another's"));
  define_weights_reshard(
      command.subcommand("reshard", "Change the tensor-parallel size of a set of shards"));
}

const CommandEntry kWeightsEntry{
    Section::kUse, "weights", "Inspect, convert, check or reshard any checkpoint", &define_weights};

}  // namespace

int run_interruptibly(const std::function<int()>& work) {
  for (const int number : {SIGINT, SIGTERM}) {
    std::signal(number, [](int received) {
      weights_work_interrupted = true;
      std::signal(received, SIG_DFL);
    });
  }
  try {
    return work();
  } catch (const Error&) {
    if (!weights_work_interrupted) throw;
    tell_user("rung: interrupted; nothing was written.");
    return kInterrupted;
  }
}

void stop_if_interrupted() {
  if (weights_work_interrupted) throw Error("interrupted");
}

}  // namespace rung::cli
