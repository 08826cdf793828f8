add_subdirectory(dashboard)

file(GLOB sources CONFIGURE_DEPENDS *.cc commands/*.cc progress/*.cc)
add_executable(rung ${sources} dashboard/answers.cc dashboard/site.cc)
target_compile_definitions(rung PRIVATE RUNG_VERSION="${PROJECT_VERSION}")
target_link_libraries(rung PRIVATE rung_scheduler rung_simulation rung_worker rung_weights rung_reshard CLI11::CLI11)
target_link_libraries(rung PRIVATE rung_ensemble_manifest rung_model_plan rung_web)
add_dependencies(rung rung-guard)
# The commands hold no hot loops, and build much faster with less optimisation.
target_compile_options(rung PRIVATE $<$<NOT:$<BOOL:${RUNG_SANITIZE}>>:-O1>)
set_source_files_properties(command.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
