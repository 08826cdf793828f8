# Without LibTorch, so that `rung` can share them.
rung_library(rung_kernels SOURCES kernels/*.cc)
rung_library(rung_model_plan SOURCES model/plan.cc PUBLIC rung_base)
rung_library(rung_metrics SOURCES metrics/*.cc PUBLIC rung_data)
rung_library(rung_ensemble_manifest SOURCES predict/manifest.cc predict/member.cc
  PUBLIC rung_data rung_model_plan PRIVATE rung_weights)
rung_library(rung_combine SOURCES predict/combine.cc HEADERS ensemble.h PUBLIC rung_data)
target_include_directories(rung_combine PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/include)
set(rendezvous parallel/host_barrier.cc parallel/host_link.cc parallel/meeting_point.cc)
rung_library(rung_rendezvous SOURCES ${rendezvous} PUBLIC rung_base)
set(hot_loops kernels/elementwise.cc kernels/small_linear.cc predict/combine.cc)
set_source_files_properties(${hot_loops} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT RUNG_SANITIZE)
  # They need unrolling, vectors and fused multiply-adds.
  set_source_files_properties(${hot_loops} PROPERTIES
    COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno;-fno-trapping-math")
endif()
if(NOT RUNG_WITH_TORCH)
  return()
endif()

if(TARGET torch_cuda)
  set(graphs graphs/cuda.cc)
else()
  set(graphs graphs/none.cc)
endif()
rung_library(rung_graphs SOURCES ${graphs} PRIVATE torch)

# LibTorch's headers take longer to compile than the code that uses them, so these three folders are
# compiled as one unit, in rung_trainer. Their own targets only say what each may include.
rung_library(rung_model SOURCES model/*.cc EXCEPT model/plan.cc HEADERS weights.h
  PUBLIC rung_model_plan PRIVATE rung_kernels rung_weights)
rung_library(rung_parallel SOURCES parallel/*.cc EXCEPT ${rendezvous}
  HEADERS data_parallel.h group.h PUBLIC rung_model)
rung_library(rung_runtime SOURCES runtime/*.cc HEADERS batches.h fit.h optimizer.h state.h trial.h
  PUBLIC rung_parallel PRIVATE rung_data rung_graphs rung_trial_client)
set_target_properties(rung_model rung_parallel rung_runtime PROPERTIES
  EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
rung_library(rung_trainer SOURCES model/*.cc parallel/*.cc runtime/*.cc
  EXCEPT model/plan.cc ${rendezvous}
  PUBLIC torch rung_base rung_model_plan
  PRIVATE rung_data rung_graphs rung_kernels rung_rendezvous rung_trial_client rung_weights)

# For headers that LibTorch includes but may not bring. It is searched last.
target_compile_options(rung_trainer PRIVATE
  -idirafter${CMAKE_CURRENT_SOURCE_DIR}/parallel/stand_ins)

set(predict_command predict/input.cc predict/output.cc predict/predict.cc predict/score.cc)
rung_library(rung_ensemble SOURCES predict/*.cc
  EXCEPT predict/combine.cc predict/manifest.cc predict/member.cc ${predict_command}
  HEADERS ensemble.h PRIVATE torch rung_combine rung_ensemble_manifest rung_kernels)
rung_library(rung_predict SOURCES ${predict_command}
  PUBLIC rung_base PRIVATE rung_combine rung_ensemble rung_ensemble_manifest rung_metrics)
# It includes no LibTorch, so the wheel can have it without rung_ensemble.
set_target_properties(rung_predict PROPERTIES OPTIMIZE_DEPENDENCIES ON)

rung_library(rung_builtin SOURCES builtin/*.cc main.cc
  PRIVATE rung_trainer rung_data rung_graphs rung_kernels rung_metrics rung_predict rung_weights)
target_compile_definitions(rung_builtin PRIVATE RUNG_WITH_CUDA=$<TARGET_EXISTS:torch_cuda>)
add_executable(rung-trainer $<TARGET_OBJECTS:rung_builtin>)
target_link_libraries(rung-trainer PRIVATE rung_builtin)

foreach(library rung_trainer rung_ensemble)
  target_include_directories(${library} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/include)
endforeach()
set_target_properties(rung_trainer rung_ensemble rung_builtin PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

include(${PROJECT_SOURCE_DIR}/cmake/library_package.cmake)
add_subdirectory(kit)
