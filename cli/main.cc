// rung: the commands that need no gRPC, whose many libraries take longer to load than a look-up
// takes to answer. For anything else, the process becomes rung-grpc.

#include <unistd.h>

#include "base/process.h"
#include "cli/command.h"

int main(int argc, char** argv) {
  if (argc > 1 && rung::cli::has_command(argv[1])) return rung::cli::run_program(argc, argv);
  try {
    const rung::Path program = rung::sibling_program("rung-grpc");
    ::execv(program.c_str(), argv);
    rung::throw_file_error("start", program, errno);
  } catch (const std::exception& error) {
    return rung::cli::complain(error.what(), rung::cli::kFailure);
  }
}
