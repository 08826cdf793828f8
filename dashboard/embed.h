#pragma once

#include "page_files.h"

// The assembler copies the files in. That costs no compile time, and no start-up time either: their
// pages are read from disk only when touched. CMake defines each RUNG_PAGE_* as .incbin lines.
#define RUNG_EMBED(name, files)                                                       \
  asm(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" files \
      ".byte 0\n.popsection");                                                        \
  extern "C" const char name[]  // NOLINT(bugprone-macro-parentheses)
