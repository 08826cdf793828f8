# What `rung` shares with rung-trainer, without LibTorch.
rung_library(rung_ensemble_manifest SOURCES manifest.cc PUBLIC rung_data)
if(NOT RUNG_WITH_TORCH)
  return()
endif()

rung_library(rung_ensemble
  SOURCES combine.cc ensemble.cc member.cc small_linear.cc stack.cc stacked_layers.cc
  PRIVATE torch rung_ensemble_manifest rung_model_plan rung_weights)
target_include_directories(rung_ensemble PUBLIC ${PROJECT_SOURCE_DIR}/trainer/include)
# LibTorch's headers take longer to compile than the code that uses them, so they are read once.
set_target_properties(rung_ensemble PROPERTIES UNITY_BUILD ON)
# These loops need unrolling, vectors and fused multiply-adds.
set_source_files_properties(combine.cc small_linear.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno")

rung_library(rung_predict SOURCES predict/*.cc PUBLIC rung_base PRIVATE rung_ensemble rung_ensemble_manifest)
