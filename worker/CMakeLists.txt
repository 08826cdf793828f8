rung_library(rung_mps SOURCES mps/*.cc PUBLIC rung_base)
rung_library(rung_worker PUBLIC rung_mps rung_transfer PRIVATE rung_site)

add_executable(rung-guard guard/main.cc)
target_link_libraries(rung-guard PRIVATE rung_mps)

add_subdirectory(script)
