add_executable(bench-ask-tell EXCLUDE_FROM_ALL main.cc)
target_link_libraries(bench-ask-tell PRIVATE rung_control)
add_dependencies(benchmarks bench-ask-tell)
