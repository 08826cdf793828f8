# The sweep folder's layout and checkpoints, without SQLite: the worker's share of storage.
rung_library(rung_folder SOURCES folder/*.cc PUBLIC rung_base PRIVATE ${XXHASH_LIBRARY})
target_include_directories(rung_folder SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

rung_library(rung_catalog PUBLIC rung_folder PRIVATE SQLite3::SQLite3)
