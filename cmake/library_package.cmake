# Installs the C++ library, for find_package(rung) and the target rung::trainer.
#
# It is one shared library that holds rung's static ones, so that a user's project needs to find only
# what the public headers include: LibTorch and nlohmann_json.

include(CMakePackageConfigHelpers)

add_library(rung_trainer_shared SHARED
  $<TARGET_OBJECTS:rung_trainer> $<TARGET_OBJECTS:rung_ensemble>)
target_link_libraries(rung_trainer_shared
  PUBLIC torch nlohmann_json::nlohmann_json
  PRIVATE rung_combine rung_data rung_ensemble_manifest rung_graphs rung_kernels rung_model_plan
          rung_rendezvous rung_trial_client rung_weights)
target_include_directories(rung_trainer_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/trainer/include> $<INSTALL_INTERFACE:include>)
target_compile_features(rung_trainer_shared INTERFACE cxx_std_20)
# The library is whole, and its run path leads to fmt and zlib. A linker with a sysroot, as
# conda-forge's has, cannot follow that path, so a user's link is told not to try.
target_link_options(rung_trainer_shared
  PRIVATE LINKER:--no-undefined
  INTERFACE LINKER:--allow-shlib-undefined)
set_target_properties(rung_trainer_shared PROPERTIES
  LINKER_LANGUAGE CXX
  OUTPUT_NAME rung_trainer
  EXPORT_NAME trainer
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH $ORIGIN
  INSTALL_RPATH_USE_LINK_PATH ON
  BUILD_WITH_INSTALL_RPATH ON)
add_library(rung::trainer ALIAS rung_trainer_shared)

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/rungConfig.cmake.in rungConfig.cmake
  INSTALL_DESTINATION lib/cmake/rung)
write_basic_package_version_file(rungConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS rung_trainer_shared EXPORT rungTargets LIBRARY DESTINATION lib COMPONENT library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/trainer/include/rung DESTINATION include COMPONENT library)
install(EXPORT rungTargets NAMESPACE rung:: DESTINATION lib/cmake/rung COMPONENT library)
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/rungConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/rungConfigVersion.cmake
  DESTINATION lib/cmake/rung COMPONENT library)
