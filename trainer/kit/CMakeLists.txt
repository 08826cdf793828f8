# What the wheel needs to build rung-trainer on the user's machine: the libraries that include no
# LibTorch, ready to link, and a list of the sources that do. packaging/kit.py packs them.

add_library(rung_portability STATIC EXCLUDE_FROM_ALL portability.cc)
target_link_libraries(rung_portability PRIVATE fmt::fmt)

set(libraries rung_base rung_combine rung_data rung_ensemble_manifest rung_kernels rung_metrics
  rung_model_plan rung_portability rung_predict rung_rendezvous rung_tables rung_trial_client
  rung_weights)
add_custom_target(kit DEPENDS ${libraries})

list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
file(GENERATE OUTPUT archives.txt CONTENT "$<JOIN:${archives},\n>\n")
set(sources rung_trainer rung_ensemble rung_builtin)
list(TRANSFORM sources REPLACE ".+" "$<JOIN:$<TARGET_PROPERTY:\\0,SOURCES>,\n>\n")
file(GENERATE OUTPUT sources.txt CONTENT "$<JOIN:${sources},>")
