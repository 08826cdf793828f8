rung_library(rung_data PUBLIC rung_base)
# Gathering a batch is a hot loop that -O2 leaves unvectorised.
if(NOT RUNG_SANITIZE)
  set_source_files_properties(array.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O3)
endif()
