# Fails the build if a source includes a header from a folder whose library its target does not link.
#
# Every include is written from the project's root, so the compiler alone would accept any of them.
# Included, this file defines the check; run as a script, it performs it.

if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.25)
  include(${RULES})
  foreach(target IN LISTS targets)
    foreach(file IN LISTS ${target}_files)
      file(STRINGS ${ROOT}/${file} lines REGEX "^#include \"")
      foreach(line IN LISTS lines)
        string(REGEX REPLACE "^#include \"([^\"]*)\".*" "\\1" header "${line}")
        cmake_path(GET header PARENT_PATH folder)
        if(folder STREQUAL "rung")
          set(folder ${public_${header}})
        endif()
        if(folder AND NOT folder IN_LIST ${target}_reach)
          message(SEND_ERROR "${file} includes ${header}, but ${target} links no library of "
            "${folder}/. See docs/architecture.md for which folder may use which.")
        endif()
      endforeach()
    endforeach()
  endforeach()
  return()
endif()

# The folders of `target`'s own sources, relative to the root.
function(rung_folders_of target result)
  get_target_property(sources ${target} SOURCES)
  set(folders "")
  foreach(source IN LISTS sources)
    cmake_path(IS_PREFIX PROJECT_BINARY_DIR "${source}" is_generated)
    if(NOT is_generated)
      cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      cmake_path(GET source PARENT_PATH folder)
      list(APPEND folders ${folder})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(${result} ${folders} PARENT_SCOPE)
endfunction()

# Those, and the folders of all that `target` links, or that these pass on.
function(rung_reach_of target result)
  rung_folders_of(${target} reach)
  get_target_property(unvisited ${target} LINK_LIBRARIES)
  while(NOT unvisited STREQUAL "")
    list(POP_FRONT unvisited library)
    if(library MATCHES "^rung_")
      rung_folders_of(${library} folders)
      get_target_property(passed_on ${library} INTERFACE_LINK_LIBRARIES)
      list(APPEND reach ${folders})
      list(APPEND unvisited ${passed_on})
    endif()
  endwhile()
  list(REMOVE_DUPLICATES reach)
  set(${result} ${reach} PARENT_SCOPE)
endfunction()

# Call it once every library is defined.
function(rung_enforce_arrows)
  get_property(targets GLOBAL PROPERTY RUNG_LIBRARIES)
  set(rules "set(targets ${targets})\n")
  foreach(target IN LISTS targets)
    get_target_property(files ${target} RUNG_FILES)
    rung_reach_of(${target} reach)
    # A public header belongs to the folder that implements it.
    foreach(file IN LISTS files)
      if(file MATCHES "^trainer/include/(.*)")
        list(GET reach 0 folder)
        string(APPEND rules "set(public_${CMAKE_MATCH_1} ${folder})\n")
      endif()
    endforeach()
    string(APPEND rules "set(${target}_files ${files})\nset(${target}_reach ${reach})\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/arrow_rules.cmake CONTENT "${rules}")
  add_custom_target(arrows ALL
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
            -DRULES=${PROJECT_BINARY_DIR}/arrow_rules.cmake -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Checking which folders include which")
endfunction()
