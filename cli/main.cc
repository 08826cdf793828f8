#include "cli/command.h"

int main(int argc, char** argv) { return rung::cli::run_program(argc, argv); }
