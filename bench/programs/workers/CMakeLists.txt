add_executable(bench-workers EXCLUDE_FROM_ALL main.cc)
target_link_libraries(bench-workers PRIVATE rung_proto rung_checkpoints)
add_dependencies(benchmarks bench-workers)
