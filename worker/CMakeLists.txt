rung_library(rung_worker PUBLIC rung_transfer)

add_executable(rung-guard guard/main.cc)
target_include_directories(rung-guard PRIVATE ${PROJECT_SOURCE_DIR})

add_subdirectory(script)
