# rung_embed_python(TARGET NAME FOLDER): has TARGET's sources find NAME.inc, which lists the Python
# files below FOLDER as {"path", "text"} pairs. They run in the user's Python, which need not have
# the rung package.
function(rung_embed_python target name folder)
  cmake_path(ABSOLUTE_PATH folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.py)
  set(entries "")
  foreach(source IN LISTS sources)
    file(READ ${folder}/${source} text)
    string(APPEND entries "{\"${source}\", R\"python(${text})python\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${source})
  endforeach()
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.draft "${entries}")
  configure_file(${CMAKE_CURRENT_BINARY_DIR}/${name}.draft ${name}.inc COPYONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
