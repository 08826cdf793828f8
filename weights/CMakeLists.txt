rung_library(rung_weights
  SOURCES *.cc formats/*.cc pickle/*.cc zip/*.cc
  PUBLIC rung_base
  PRIVATE libdeflate::libdeflate_shared)

# Apart, so that the trainer library, which links rung_weights, needs no YAML.
rung_library(rung_reshard SOURCES reshard/*.cc PUBLIC rung_weights PRIVATE rung_yaml)
