# The sweep folder's layout and checkpoints, without SQLite: the worker's share of storage.
rung_library(rung_checkpoints SOURCES checkpoints/*.cc PUBLIC rung_base PRIVATE ${XXHASH_LIBRARY})
target_include_directories(rung_checkpoints SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

rung_library(rung_catalog SOURCES catalog/*.cc PUBLIC rung_checkpoints PRIVATE SQLite3::SQLite3)
