# The fuzzer needs Clang's ASan build; see tools/fuzz.sh. Elsewhere it is only declared, for lint.
if(NOT (RUNG_SANITIZE STREQUAL "address" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
  add_library(checkpoint_fuzzer OBJECT EXCLUDE_FROM_ALL checkpoint_fuzzer.cc)
  target_link_libraries(checkpoint_fuzzer PRIVATE rung_weights)
  return()
endif()

# The readers are compiled again, to report their coverage and to pass over checksums.
get_target_property(sources rung_weights SOURCES)
get_target_property(libraries rung_weights LINK_LIBRARIES)
add_executable(checkpoint_fuzzer EXCLUDE_FROM_ALL ${sources} checkpoint_fuzzer.cc)
target_link_libraries(checkpoint_fuzzer PRIVATE ${libraries})
target_compile_definitions(checkpoint_fuzzer PRIVATE
  _GLIBCXX_ASSERTIONS FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
target_compile_options(checkpoint_fuzzer PRIVATE -fsanitize=fuzzer)
target_link_options(checkpoint_fuzzer PRIVATE -fsanitize=fuzzer)
