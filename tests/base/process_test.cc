#include "base/process.h"

#include <gmock/gmock.h>

#include <csignal>

#include "base/errors.h"
#include "tests/scratch_folder.h"

namespace rung {
namespace {

auto fails_to_run(const std::string& reason) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(reason));
}

TEST(Process, RunsInItsFolderWithItsVariablesAndInput) {
  const ScratchFolder scratch;
  write_file_atomically(scratch.path() / "tell", "#!/bin/sh\necho $WORD; cat - near\n", 0755);
  write_file(scratch.path() / "near", "file");
  const ProcessResult result = run_process(
      {.command = {"./tell"}, .folder = scratch.path(), .environment = {{"WORD", "hello"}}}, "in ");
  EXPECT_EQ(result.output, "hello\nin file");
}

TEST(Process, SaysWhyItCannotStart) {
  const ScratchFolder scratch;
  write_file(scratch.path() / "plain", "true");
  write_file_atomically(scratch.path() / "no-program", "true", 0755);
  const auto start = [](const std::string& program, const Path& folder) {
    return [=] { run_process({.command = {program}, .folder = folder}); };
  };
  EXPECT_THAT(start("no-such-program", scratch.path()), fails_to_run("No such file"));
  EXPECT_THAT(start("true", scratch.path() / "absent"), fails_to_run("No such file"));
  EXPECT_THAT(start("./plain", scratch.path()), fails_to_run("Permission denied"));
  EXPECT_THAT(start("./no-program", scratch.path()), fails_to_run("Exec format error"));
}

TEST(Process, InheritsNoIgnoredSignal) {
  const auto before = std::signal(SIGUSR1, SIG_IGN);
  const ProcessResult result = run_process({.command = {"sh", "-c", "kill -USR1 $$"}});
  std::signal(SIGUSR1, before);
  EXPECT_EQ(result.status.signal, SIGUSR1);
}

}  // namespace
}  // namespace rung
