# Torch would set this too late for the first configuration, and a second would rebuild everything.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# Protobuf and gRPC must be found before Torch, which would otherwise define their targets its way.
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED) # It comes with gRPC.
find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(libdeflate REQUIRED)
find_package(OpenSSL REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

if(NOT TARGET SQLite3::SQLite3)  # The name since CMake 4.3.
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()
if(RUNG_WITH_TORCH)
  find_package(Torch REQUIRED)
endif()
if(RUNG_BUILD_TESTS)
  find_package(GTest REQUIRED)
  enable_testing()
endif()
