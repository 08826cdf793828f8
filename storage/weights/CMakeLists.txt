rung_library(rung_weights
  SOURCES *.cc formats/*.cc pickle/*.cc zip/*.cc
  PUBLIC rung_base
  PRIVATE ZLIB::ZLIB)
