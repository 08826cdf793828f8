# Only the header: httplib's own CMake target would add TLS and compression libraries to every start.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

if(NOT RUNG_PLOTLY_JS)
  find_program(RUNG_PYTHON NAMES python3 python)
  execute_process(
    COMMAND ${RUNG_PYTHON} -c "import importlib.util as u; print(u.find_spec('plotly').origin)"
    OUTPUT_VARIABLE module OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  cmake_path(REPLACE_FILENAME module package_data/plotly.min.js OUTPUT_VARIABLE RUNG_PLOTLY_JS)
endif()
if(NOT IS_ABSOLUTE "${RUNG_PLOTLY_JS}" OR NOT EXISTS "${RUNG_PLOTLY_JS}")
  message(FATAL_ERROR "The dashboard embeds plotly.min.js, which was not found. Install Python's "
    "plotly package, or give the file's absolute path with -DRUNG_PLOTLY_JS=PATH.")
endif()

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
set(HTML ${page}/index.html)
set(STYLE ${page}/style.css)
set(PLOTLY ${RUNG_PLOTLY_JS})
# Joined in this order into one script.
set(SCRIPT text elements address connection sweep filter results scales charts curves downloads
  overview importance parallel parameters timeline table compare tradeoffs repeats ancestry trial
  sweeps app)
list(TRANSFORM SCRIPT REPLACE ".+" "${page}/\\0.js")

set(definitions "")
foreach(part HTML STYLE SCRIPT PLOTLY)
  list(TRANSFORM ${part} REPLACE ".+" "R\"asm(.incbin \"\\0\")asm\" \"\\\\n\"" OUTPUT_VARIABLE lines)
  list(JOIN lines " " lines)
  string(APPEND definitions "#define RUNG_PAGE_${part} ${lines}\n")
endforeach()
file(CONFIGURE OUTPUT page_files.h CONTENT "${definitions}" @ONLY)
set_source_files_properties(page.cc PROPERTIES OBJECT_DEPENDS "${HTML};${STYLE};${SCRIPT}")
set_source_files_properties(plotly.cc PROPERTIES
  OBJECT_DEPENDS ${PLOTLY} SKIP_UNITY_BUILD_INCLUSION ON)

rung_library(rung_plotly OBJECT SOURCES plotly.cc)
target_include_directories(rung_plotly SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

rung_library(rung_dashboard EXCEPT plotly.cc PUBLIC rung_progress)
target_include_directories(rung_dashboard SYSTEM PRIVATE
  ${HTTPLIB_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
# httplib is 20,000 lines that only pass bytes along: optimising them would triple their build time.
set_source_files_properties(http_server.cc page.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
