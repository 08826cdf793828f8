add_subdirectory(search)

# Every decision of a sweep, with no clock, socket or process.
rung_library(rung_control SOURCES control/*.cc PUBLIC rung_search rung_catalog)
add_subdirectory(simulation)

# Making and reopening a sweep, and the launchers of its workers.
rung_library(rung_sweep SOURCES new_sweep.cc reopen.cc trainer_check.cc launch/*.cc
  PUBLIC rung_control rung_yaml
  PRIVATE rung_weights)

# What puts the decisions into effect: the loop and the gRPC service.
rung_library(rung_scheduler SOURCES scheduler.cc service/*.cc PUBLIC rung_sweep PRIVATE rung_proto)
