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

find_program(RUNG_ESBUILD esbuild REQUIRED)
set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
set(script ${CMAKE_CURRENT_BINARY_DIR}/page.js)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS page/*.js)
# The bundle's comments name the modules relative to the working directory, so they name no checkout.
add_custom_command(OUTPUT ${script} DEPENDS ${modules} WORKING_DIRECTORY ${page} VERBATIM
  COMMAND ${RUNG_ESBUILD} app.js --bundle --log-level=warning --outfile=${script})

# embed(SOURCE MACRO FILE) gives the source the file's path as a macro, for RUNG_EMBED.
function(embed source macro file)
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS "${macro}=\"${file}\"")
  set_property(SOURCE ${source} APPEND PROPERTY OBJECT_DEPENDS ${file})
endfunction()
embed(page.cc RUNG_PAGE_HTML ${page}/index.html)
embed(page.cc RUNG_PAGE_STYLE ${page}/style.css)
embed(page.cc RUNG_PAGE_SCRIPT ${script})
embed(plotly.cc RUNG_PAGE_PLOTLY ${RUNG_PLOTLY_JS})

rung_library(rung_plotly OBJECT SOURCES plotly.cc)
# httplib is 20,000 lines that only pass bytes along: optimising them would triple their build time.
rung_library(rung_http SOURCES http_server.cc PUBLIC rung_base)
target_include_directories(rung_http SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_compile_options(rung_http PRIVATE -O0)
# rung_http comes last, since the linker keeps the first copy of each template, such as std::string.
rung_library(rung_dashboard EXCEPT http_server.cc plotly.cc
  PUBLIC rung_progress rung_requests rung_http)
