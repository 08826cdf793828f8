# Without LibTorch, so that `rung` can share them.
rung_library(rung_kernels SOURCES kernels/*.cc)
rung_library(rung_model_plan SOURCES model/plan.cc PUBLIC rung_base)
rung_library(rung_metrics SOURCES metrics/*.cc PUBLIC rung_data)
rung_library(rung_ensemble_manifest SOURCES predict/manifest.cc predict/member.cc
  PUBLIC rung_data rung_model_plan PRIVATE rung_weights)
set_source_files_properties(predict/combine.cc kernels/small_linear.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT RUNG_SANITIZE)
  # These loops need unrolling, vectors and fused multiply-adds.
  set_source_files_properties(predict/combine.cc kernels/small_linear.cc PROPERTIES
    COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno")
endif()
if(NOT RUNG_WITH_TORCH)
  return()
endif()

# LibTorch's headers take longer to compile than the code that uses them, so these three folders are
# compiled as one unit, in rung_trainer. Their own targets only say what each may include.
rung_library(rung_model SOURCES model/*.cc EXCEPT model/plan.cc HEADERS weights.h
  PUBLIC rung_model_plan PRIVATE rung_weights)
rung_library(rung_parallel SOURCES parallel/*.cc HEADERS data_parallel.h group.h PUBLIC rung_model)
rung_library(rung_runtime SOURCES runtime/*.cc HEADERS batches.h fit.h optimizer.h state.h trial.h
  PUBLIC rung_parallel PRIVATE rung_data rung_trial_client)
set_target_properties(rung_model rung_parallel rung_runtime PROPERTIES
  EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
rung_library(rung_trainer SOURCES model/*.cc parallel/*.cc runtime/*.cc EXCEPT model/plan.cc
  PUBLIC torch rung_base rung_model_plan
  PRIVATE rung_data rung_trial_client rung_weights)

# See parallel/gloo_declarations.h.
find_path(GLOO_INCLUDE_DIR gloo/context.h PATHS ${TORCH_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT GLOO_INCLUDE_DIR)
  foreach(header algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT include/gloo/${header}.h
      CONTENT "#include \"trainer/parallel/gloo_declarations.h\"\n")
  endforeach()
  target_include_directories(rung_trainer PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
endif()

set(predict_command predict/input.cc predict/output.cc predict/predict.cc predict/score.cc)
rung_library(rung_ensemble SOURCES predict/*.cc
  EXCEPT predict/manifest.cc predict/member.cc ${predict_command} HEADERS ensemble.h
  PRIVATE torch rung_ensemble_manifest rung_kernels)
rung_library(rung_predict SOURCES ${predict_command}
  PUBLIC rung_base PRIVATE rung_ensemble rung_ensemble_manifest rung_metrics)

rung_library(rung_builtin SOURCES builtin/*.cc main.cc
  PRIVATE rung_trainer rung_data rung_kernels rung_metrics rung_predict rung_weights)
target_compile_definitions(rung_builtin PRIVATE RUNG_WITH_CUDA=$<TARGET_EXISTS:torch_cuda>)
add_executable(rung-trainer $<TARGET_OBJECTS:rung_builtin>)
target_link_libraries(rung-trainer PRIVATE rung_builtin)

foreach(library rung_trainer rung_ensemble)
  target_include_directories(${library} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/include)
endforeach()
set_target_properties(rung_trainer rung_ensemble rung_builtin PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

include(${PROJECT_SOURCE_DIR}/cmake/library_package.cmake)
