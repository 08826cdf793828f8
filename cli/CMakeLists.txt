add_subdirectory(dashboard)

# The program is built twice: rung-grpc has every command, and rung those that need no gRPC.
# Completion goes with the first, since it lists all the others.
file(GLOB with_grpc grpc_main.cc live_progress.cc sweep_run.cc
  commands/check.cc commands/completion.cc commands/resume.cc commands/run.cc commands/worker.cc)
file(GLOB shared CONFIGURE_DEPENDS *.cc commands/*.cc progress/*.cc
  dashboard/answers.cc dashboard/site.cc)
list(REMOVE_ITEM shared ${with_grpc} ${CMAKE_CURRENT_SOURCE_DIR}/main.cc)

add_library(rung_commands OBJECT ${shared})
target_compile_definitions(rung_commands PRIVATE RUNG_VERSION="${PROJECT_VERSION}")
target_link_libraries(rung_commands
  PUBLIC rung_sweep rung_simulation
  PRIVATE rung_ensemble_manifest rung_model_plan rung_reshard rung_web rung_weights CLI11::CLI11)
# The commands hold no hot loops, and build much faster with less optimisation.
target_compile_options(rung_commands PUBLIC $<$<NOT:$<BOOL:${RUNG_SANITIZE}>>:-O1>)
set_source_files_properties(command.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

add_executable(rung-grpc ${with_grpc})
target_link_libraries(rung-grpc PRIVATE rung_commands rung_scheduler rung_worker)

add_executable(rung main.cc)
target_link_libraries(rung PRIVATE rung_commands)
add_dependencies(rung rung-grpc rung-guard)
