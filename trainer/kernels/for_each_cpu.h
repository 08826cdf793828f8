#pragma once

// Builds a function twice on x86-64. The loader picks the version with AVX2 and FMA where it can.
#if defined(__x86_64__)
#define RUNG_FOR_EACH_CPU [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define RUNG_FOR_EACH_CPU
#endif
