add_subdirectory(search)

# Every decision of a sweep, with no clock, socket or process.
rung_library(rung_control SOURCES control/*.cc PUBLIC rung_search rung_catalog)
add_subdirectory(simulation)

# What puts those decisions into effect: the gRPC service, launchers and the sweep's life cycle.
rung_library(rung_scheduler SOURCES *.cc service/*.cc launch/*.cc
  PUBLIC rung_control rung_yaml
  PRIVATE rung_proto rung_weights)
