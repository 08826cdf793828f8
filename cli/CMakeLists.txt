rung_library(rung_render SOURCES render/*.cc
  PUBLIC rung_progress rung_reshard rung_setup rung_simulation)
rung_library(rung_export SOURCES export/*.cc
  PUBLIC rung_deploy PRIVATE rung_formats rung_setup rung_tables rung_weights)

# The program is built twice: rung-grpc has every command, and rung those that need no gRPC.
# Completion goes with the first, since it lists all the others.
set(with_grpc grpc_main.cc live_progress.cc pause_report.cc sweep_run.cc trial_run.cc
  commands/check.cc commands/completion.cc commands/rerun.cc commands/resume.cc commands/revoke.cc
  commands/run.cc commands/tune.cc commands/worker.cc)
rung_library(rung_commands OBJECT SOURCES *.cc commands/*.cc EXCEPT main.cc ${with_grpc}
  PUBLIC rung_export rung_render rung_setup
  PRIVATE rung_dashboard rung_requests rung_reshard CLI11::CLI11)
target_compile_definitions(rung_commands PRIVATE RUNG_VERSION="${PROJECT_VERSION}")
set_source_files_properties(command.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(rung-grpc ${with_grpc})
target_link_libraries(rung-grpc PRIVATE rung_commands rung_service rung_worker)

add_executable(rung main.cc)
target_link_libraries(rung PRIVATE rung_commands rung_plotly)
add_dependencies(rung rung-grpc rung-guard rung-script)

# The commands hold no hot loops, and build much faster with less optimisation.
if(NOT RUNG_SANITIZE)
  foreach(target rung_render rung_export rung_commands rung-grpc)
    target_compile_options(${target} PRIVATE -O1)
  endforeach()
endif()
