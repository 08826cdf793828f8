if(NOT RUNG_WITH_TORCH)
  return()
endif()

add_executable(bench-ensemble EXCLUDE_FROM_ALL main.cc)
target_link_libraries(bench-ensemble PRIVATE rung_ensemble rung_base)
add_dependencies(benchmarks bench-ensemble)
