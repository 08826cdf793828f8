rung_library(rung_script_runner EXCEPT main.cc PUBLIC rung_script_output rung_trial_client
  PRIVATE re2::re2 rung_formats rung_mps rung_site rung_tables rung_weights)
rung_embed_python(rung_script_runner fork_server_sources fork_server)
rung_embed_python(rung_script_runner wandb_sources wandb)

add_executable(rung-script main.cc)
target_link_libraries(rung-script PRIVATE rung_script_runner)
if(NOT RUNG_SANITIZE)
  # It waits for scripts, and builds much faster with less optimisation.
  target_compile_options(rung_script_runner PUBLIC -O1)
  set_source_files_properties(saved_weights.cc PROPERTIES
    COMPILE_OPTIONS -O3 SKIP_UNITY_BUILD_INCLUSION ON)
endif()
