if(NOT RUNG_BUILD_TESTS)
  return()
endif()

file(GLOB lists CONFIGURE_DEPENDS programs/*/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
