# Builds under the sanitizers of RUNG_SANITIZE, as cheaply as they can be had.

if(RUNG_SANITIZE STREQUAL "thread")
  set(sanitizers thread)
else()
  set(sanitizers address,undefined)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -DNDEBUG")
add_compile_options(-fsanitize=${sanitizers} -fno-sanitize-recover=all)
add_link_options(-fsanitize=${sanitizers})

# A precompiled header suits only targets whose options agree with its own.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_options(-fPIC -pthread)

# Without optimisation, half of Clang's time goes on reading the same headers for every target.
function(rung_share_precompiled_header)
  file(CONFIGURE OUTPUT precompiled.cc CONTENT "")
  add_library(rung_precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cc)
  target_link_libraries(rung_precompiled PRIVATE
    fmt::fmt nlohmann_json::nlohmann_json gRPC::grpc++ GTest::gmock)
  target_precompile_headers(rung_precompiled PRIVATE
    ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/precompiled.h)
  get_property(libraries GLOBAL PROPERTY RUNG_LIBRARIES)
  list(REMOVE_ITEM libraries rung_models)  # It is optimised.
  get_property(tests GLOBAL PROPERTY RUNG_TESTS)
  foreach(target IN LISTS libraries tests ITEMS rung-grpc)
    target_precompile_headers(${target} REUSE_FROM rung_precompiled)
  endforeach()
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND RUNG_BUILD_TESTS)
  cmake_language(DEFER CALL rung_share_precompiled_header)
endif()
