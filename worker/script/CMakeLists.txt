# The Python that rung-script carries with it, as string literals.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
set(entries "")
foreach(name IN LISTS sources)
  file(READ ${name} text)
  string(APPEND entries "{\"${name}\", R\"python(${text})python\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/python_sources.draft "${entries}")
configure_file(${CMAKE_CURRENT_BINARY_DIR}/python_sources.draft python_sources.inc COPYONLY)

rung_library(rung_script_runner EXCEPT main.cc PUBLIC rung_script_output PRIVATE rung_mps rung_tables)
target_include_directories(rung_script_runner PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(embedded_python.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(rung-script main.cc)
target_link_libraries(rung-script PRIVATE rung_script_runner)
if(NOT RUNG_SANITIZE)
  # It waits for scripts, and builds much faster with less optimisation.
  target_compile_options(rung_script_runner PUBLIC -O1)
endif()
