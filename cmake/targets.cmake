# How rung's targets are declared, and the flags they share.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# An object names no checkout, so that ccache can serve it to any.
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
add_link_options(LINKER:--as-needed)
if(RUNG_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(RUNG_SANITIZE)
  include(${CMAKE_CURRENT_LIST_DIR}/sanitizers.cmake)
else()
  add_compile_options(-ffunction-sections -fdata-sections)  # So that the linker can drop the unused.
endif()

add_custom_target(generated)   # Sources that must exist before clang-tidy runs.
add_custom_target(tests)
add_custom_target(benchmarks)

# rung_library(NAME [OBJECT] [SOURCES pattern...] [EXCEPT pattern...] [HEADERS public-header...]
#              [PUBLIC library...] [PRIVATE library...])
# A static library of the sources that match the patterns: by default, this folder's. Its sources
# may include only what it links; see arrows.cmake.
function(rung_library name)
  cmake_parse_arguments(arg "OBJECT" "" "SOURCES;EXCEPT;HEADERS;PUBLIC;PRIVATE" ${ARGN})
  if(NOT arg_SOURCES)
    set(arg_SOURCES *.cc)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  if(arg_EXCEPT)
    file(GLOB excepted ${arg_EXCEPT})
    list(REMOVE_ITEM sources ${excepted})
  endif()
  if(arg_OBJECT)
    add_library(${name} OBJECT ${sources})
  else()
    add_library(${name} STATIC ${sources})
  endif()
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  list(TRANSFORM sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)
  list(TRANSFORM arg_HEADERS PREPEND ${PROJECT_SOURCE_DIR}/trainer/include/rung/)
  file(GLOB files RELATIVE ${PROJECT_SOURCE_DIR} ${sources} ${headers} ${arg_HEADERS})
  set_target_properties(${name} PROPERTIES RUNG_FILES "${files}")
  set_property(GLOBAL APPEND PROPERTY RUNG_LIBRARIES ${name})
endfunction()

# rung_test(NAME library...)
# One GoogleTest program of this folder's *_test.cc, built by the target 'tests'.
function(rung_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)  # Tests take far longer to optimise than to run.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(tests ${name})
  set_property(GLOBAL APPEND PROPERTY RUNG_TESTS ${name})
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()
