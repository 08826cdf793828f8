rung_test(trainer_test rung_model_plan rung_sparse_product)

if(RUNG_WITH_TORCH)
  add_executable(rung-own-loop EXCLUDE_FROM_ALL own_loop.cc)
  target_link_libraries(rung-own-loop PRIVATE rung::trainer)
  target_compile_options(rung-own-loop PRIVATE -O0)
  add_dependencies(tests rung-own-loop)
endif()
