# Every decision of a sweep, with no clock, socket or process.
rung_library(rung_expression SOURCES expression/*.cc PUBLIC rung_base)
rung_library(rung_models SOURCES search/models/*.cc PUBLIC rung_base PRIVATE Eigen3::Eigen)
target_compile_options(rung_models PRIVATE -O2)  # Under sanitizers too: Eigen crawls without it.
rung_library(rung_search SOURCES search/*.cc PUBLIC rung_checkpoints rung_expression rung_models)
rung_library(rung_policy SOURCES policy/*.cc PUBLIC rung_catalog rung_search)
rung_library(rung_spec SOURCES spec/*.cc spec/wandb/*.cc
  PUBLIC rung_policy rung_script rung_search rung_yaml)
rung_library(rung_control SOURCES control/*.cc PUBLIC rung_spec)
rung_library(rung_placement SOURCES placement/*.cc PUBLIC rung_spec)
rung_library(rung_simulation SOURCES simulation/*.cc PUBLIC rung_control rung_progress PRIVATE rung_tables)
rung_library(rung_progress SOURCES progress/*.cc PUBLIC rung_spec)

# What puts the decisions into effect.
rung_library(rung_launch SOURCES launch/*.cc PUBLIC rung_control rung_placement)
rung_library(rung_setup SOURCES setup/*.cc PUBLIC rung_launch rung_yaml
  PRIVATE rung_data rung_script_output rung_weights)
rung_library(rung_requests SOURCES requests/*.cc PUBLIC rung_setup)
rung_library(rung_service SOURCES service/*.cc PUBLIC rung_requests rung_setup rung_transfer
  PRIVATE rung_weights)
