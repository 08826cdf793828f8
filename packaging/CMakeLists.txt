# What `cmake --install` and `cpack` deliver. The C++ library's own rules are in trainer/.
include(GNUInstallDirs)

# The programs find each other in their folder. They look for libraries in the prefix, which may be
# an environment on another machine, and then where they were at build time. They are linked so
# from the start, or CMake would pad the path with empty entries, which mean the current folder.
foreach(program rung rung-grpc rung-guard rung-script rung-trainer)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES
      INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
    install(TARGETS ${program} RUNTIME COMPONENT programs)
  endif()
endforeach()

# A symbol that a program exports would take the place of its namesake in any library that it loads.
# Sanitizers depend on just that.
if(NOT RUNG_SANITIZE)
  foreach(program rung rung-grpc rung-guard rung-script)
    target_compile_options(${program} PRIVATE -fPIC)  # Or it would hold copies of libraries' data.
    target_link_options(${program} PRIVATE LINKER:--gc-sections
      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/no_exports.map)
  endforeach()
endif()

# The environment for that other machine: the "Libraries" section of the one we build in.
set(environment ${PROJECT_SOURCE_DIR}/environment.yml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${environment})
file(READ ${environment} text)
if(NOT text MATCHES "# Libraries\n((  - [^\n]*\n)+)")
  message(FATAL_ERROR "${environment} has no section '# Libraries'")
endif()
set(libraries "${CMAKE_MATCH_1}  - nlohmann_json=${nlohmann_json_VERSION}")
configure_file(libraries.yml.in libraries.yml @ONLY)

set(data ${CMAKE_INSTALL_DATADIR}/rung)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libraries.yml ${PROJECT_SOURCE_DIR}/LICENSE
  ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION ${data})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/python ${PROJECT_SOURCE_DIR}/examples
  ${PROJECT_SOURCE_DIR}/docs DESTINATION ${data} USE_SOURCE_PERMISSIONS
  REGEX "/(__pycache__|build|runs|[^/]*\\.egg-info|\\.[^/]*_cache)$" EXCLUDE)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME rung-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
include(CPack)
