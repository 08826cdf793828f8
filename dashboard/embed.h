#pragma once

// The assembler copies the file in. That costs no compile time, and no start-up time either: its
// pages are read from disk only when touched.
#define RUNG_EMBED(name, path)                                                                 \
  asm(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n.incbin \"" path \
      "\"\n.byte 0\n.popsection");                                                             \
  extern "C" const char name[]  // NOLINT(bugprone-macro-parentheses)
