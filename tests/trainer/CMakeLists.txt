if(RUNG_WITH_TORCH)
  add_executable(rung-own-loop EXCLUDE_FROM_ALL own_loop.cc)
  target_link_libraries(rung-own-loop PRIVATE rung::trainer)
  target_compile_options(rung-own-loop PRIVATE -O0)
  add_dependencies(tests rung-own-loop)

  # The built-in trainer with another back end for graphs, which the linker meets before the real one.
  add_executable(rung-taped-trainer EXCLUDE_FROM_ALL taped_graphs.cc $<TARGET_OBJECTS:rung_builtin>)
  target_link_libraries(rung-taped-trainer PRIVATE rung_builtin torch)
  target_compile_options(rung-taped-trainer PRIVATE -O0)
  add_dependencies(tests rung-taped-trainer)
endif()
