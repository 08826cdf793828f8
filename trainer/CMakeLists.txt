rung_library(rung_model_plan SOURCES model/plan.cc PUBLIC rung_base)
rung_library(rung_sparse_product SOURCES builtin/kernels/*.cc)
add_subdirectory(data)
add_subdirectory(ensemble)
if(NOT RUNG_WITH_TORCH)
  return()
endif()

rung_library(rung_trainer
  SOURCES loop/*.cc parallel/*.cc trial/*.cc model/network.cc
  PUBLIC torch rung_base rung_model_plan
  PRIVATE rung_data rung_weights)
target_include_directories(rung_trainer PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/include)

# See parallel/gloo_declarations.h.
find_path(GLOO_INCLUDE_DIR gloo/context.h PATHS ${TORCH_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT GLOO_INCLUDE_DIR)
  foreach(header algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT include/gloo/${header}.h
      CONTENT "#include \"trainer/parallel/gloo_declarations.h\"\n")
  endforeach()
  target_include_directories(rung_trainer PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
endif()

file(GLOB sources CONFIGURE_DEPENDS builtin/*.cc)
add_executable(rung-trainer ${sources})
target_link_libraries(rung-trainer
  PRIVATE rung_trainer rung_data rung_predict rung_sparse_product rung_weights)
target_compile_definitions(rung-trainer PRIVATE RUNG_WITH_CUDA=$<TARGET_EXISTS:torch_cuda>)

# LibTorch's headers take longer to compile than the code that uses them, so they are read once.
set_target_properties(rung_trainer rung-trainer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

include(${PROJECT_SOURCE_DIR}/cmake/library_package.cmake)
