rung_library(rung_base
  PUBLIC nlohmann_json::nlohmann_json fmt::fmt Threads::Threads
  PRIVATE ZLIB::ZLIB)
rung_library(rung_yaml SOURCES yaml/*.cc PUBLIC rung_base PRIVATE yaml-cpp::yaml-cpp)
