rung_library(rung_deploy SOURCES *.cc onnx/*.cc
  PUBLIC rung_ensemble_manifest rung_spec PRIVATE rung_formats rung_weights)
if(NOT RUNG_SANITIZE)
  target_compile_options(rung_deploy PRIVATE -O1)  # It has no hot loops.
endif()
