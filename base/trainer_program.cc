#include "base/trainer_program.h"

#include <unistd.h>

#include <array>

#include "base/console.h"
#include "base/errors.h"
#include "base/json.h"
#include "base/line_socket.h"
#include "base/process.h"

namespace rung {
namespace {

// trainer/kit/__main__.py describes the messages.
Path ask_kit(const Path& kit) {
  if (!find_program("python3", ".")) {
    throw Error(
        "the built-in trainer needs PyTorch, but there is no python3 on the PATH; install "
        "both, or activate the environment that has them.");
  }
  auto [ours, theirs] = make_socket_pair();
  LineSocket messages{std::move(ours)};
  const Process builder({.command = {"python3", kit},
                         .descriptors = {{STDOUT_FILENO, STDERR_FILENO}, {3, theirs.get()}}});
  theirs = Descriptor();
  while (const std::optional<Json> message = messages.receive()) {
    if (message->contains("program")) return message->at("program").get<std::string>();
    if (message->contains("error")) throw Error(message->at("error").get<std::string>());
    tell_user(message->at("progress").get<std::string>());
  }
  throw Error("building the trainer {}; try again.", builder.wait().describe());
}

}  // namespace

const Path& trainer_program() {
  static const Path kProgram = [] {
    const Path kit = programs_folder().parent_path() / "kit";
    return exists(kit / "manifest.json") ? ask_kit(kit) : sibling_program("rung-trainer");
  }();
  return kProgram;
}

}  // namespace rung
