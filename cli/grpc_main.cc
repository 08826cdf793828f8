// rung-grpc: rung with every command. Users start it as `rung`; see main.cc.

#include <sys/prctl.h>

#include "cli/command.h"

int main(int argc, char** argv) {
  ::prctl(PR_SET_NAME, "rung");  // For top and killall.
  return rung::cli::run_program(argc, argv);
}
