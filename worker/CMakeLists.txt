rung_library(rung_mps SOURCES mps/*.cc PUBLIC rung_base)
rung_library(rung_ranks SOURCES ranks/*.cc PUBLIC rung_checkpoints rung_mps rung_proto
  PRIVATE rung_site)
rung_library(rung_transport SOURCES transport/*.cc PUBLIC rung_transfer)
rung_library(rung_attempt SOURCES attempt/*.cc PUBLIC rung_ranks rung_transport
  PRIVATE rung_trial_client)
rung_library(rung_worker PUBLIC rung_attempt)

add_executable(rung-guard guard/main.cc)
target_link_libraries(rung-guard PRIVATE rung_mps)
