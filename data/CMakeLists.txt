rung_library(rung_tables SOURCES tables/*.cc PUBLIC rung_base PRIVATE FastFloat::fast_float)
rung_library(rung_data SOURCES datasets/*.cc PUBLIC rung_base rung_tables)
set_source_files_properties(datasets/array.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT RUNG_SANITIZE)
  # Gathering a batch is a hot loop that -O2 leaves unvectorised.
  set_source_files_properties(datasets/array.cc PROPERTIES COMPILE_OPTIONS -O3)
endif()
