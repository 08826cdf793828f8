// rung: the commands that need no gRPC, whose many libraries take longer to load than a look-up
// takes to answer. For anything else, the process becomes rung-grpc.

#include <unistd.h>

#include "base/process.h"
#include "cli/command.h"

int main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "--version" || rung::cli::has_command(first)) {
    return rung::cli::run_program(argc, argv);
  }
  try {
    const rung::Path program = rung::sibling_program("rung-grpc");
    ::execv(program.c_str(), argv);
    rung::throw_file_error("start", program, errno);
  } catch (const std::exception& error) {
    return rung::cli::complain(error.what(), rung::cli::kFailure);
  }
}
