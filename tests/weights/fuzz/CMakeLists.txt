# Only compiled here, so that lint sees it. scripts/fuzz.sh builds the fuzzer, which needs Clang.
add_library(checkpoint_fuzzer OBJECT EXCLUDE_FROM_ALL checkpoint_fuzzer.cc)
target_link_libraries(checkpoint_fuzzer PRIVATE rung_weights)
